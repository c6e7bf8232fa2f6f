// A calibration in progress, large enough to follow from the doorway, and then its outcome.
import { $, fill, prose, write } from "./dom.js";

const KINDS = { background: "the empty room", reflector: "with a reflector", walk: "from a walk" };
const TITLES = {
  countdown: (what) => `About to calibrate ${what}`,
  measuring: (what) => `Measuring ${what}`,
  done: () => "Calibration done",
  refused: () => "Calibration refused",
};
const SIGNS = { countdown: "…", measuring: "…", done: "✓", refused: "!" };

let shown = null, dismissed = null;

$("calibration-dismiss").onclick = () => {
  dismissed = shown;
  $("calibration").hidden = true;
};

export function showCalibration({ calibration, endpoint }) {
  const { kind, phase, remaining_s, message, age_s } = calibration ?? {};
  shown = calibration ? JSON.stringify([endpoint, kind, phase, message]) : null;
  if (shown !== dismissed) dismissed = null;
  $("calibration").hidden = shown === dismissed;
  if (!calibration) return;

  const counting = remaining_s !== null, over = phase === "done" || phase === "refused";
  const share = counting ? remaining_s / (remaining_s + age_s || 1) : 1;
  $("calibration").dataset.phase = phase;
  $("calibration-dismiss").hidden = !over;
  $("calibration-dial").style.setProperty("--share", share);
  write($("calibration-dial"), counting ? String(Math.ceil(remaining_s)) : SIGNS[phase]);
  write($("calibration-title"), TITLES[phase](Object.hasOwn(KINDS, kind) ? KINDS[kind] : "").trim());
  fill($("calibration-message"), message ?? "", prose);
}
