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

/** An outcome is known by when it came, which the statuses tell to well within this. */
const SAME_OUTCOME_S = 2;

/** Kept in the browser, so that it outlasts a reload, another sensor's tab and a lost viewer. */
const dismissals = (() => {
  try {
    return localStorage;
  } catch {
    return {};  // the browser forbids storage
  }
})();

export function showCalibration({ calibration, endpoint }) {
  const { kind, phase, remaining_s, message, age_s } = calibration ?? {};
  const key = `twlive dismissed ${endpoint} ${kind} ${phase}`, came_s = Date.now() / 1000 - age_s;
  $("calibration").hidden = !calibration || Math.abs(dismissals[key] - came_s) < SAME_OUTCOME_S;
  $("calibration-dismiss").onclick = () => {
    dismissals[key] = came_s;
    $("calibration").hidden = true;
  };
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
