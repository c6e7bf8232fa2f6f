// What surrounds the pictures: whether they can be trusted, where they are from, and the figures.
import { $, element, fill, prose, write } from "./dom.js";
import { LEVELS, recordedTime } from "./words.js";

const figure = (value, digits, unit = "") => (value == null ? "–" : `${value.toFixed(digits)} ${unit}`.trim());

/** `label` is the word for the level, where the usual one will not do. */
export function showCondition({ level, reason, faults = [] }, label = LEVELS[level]) {
  document.body.dataset.level = level;
  write($("level"), label);
  const notices = [[reason, "reason"], ...faults.filter((fault) => fault !== reason).map((fault) => [fault, "fault"])];
  fill($("notices"), notices.filter(([text]) => text), (shown) =>
    shown.map(([text, kind]) => element("p", kind, ...prose(text))),
  );
}

export function showOrigin({ title, source, frame, figures }) {
  document.title = title ? `${title} · twlive` : "twlive";
  document.body.classList.toggle("of-take", source === "take");
  $("file").hidden = source !== "take";
  write($("file"), title ?? "");
  const badges = [
    source === "replay" && ["replay", "Replay of a file"],
    (source === "sim" || frame?.flags.includes("simulated")) && ["simulated", "Simulated: no real sensor"],
    figures?.recording && ["recording", "Recording"],
  ];
  fill($("badges"), badges.filter(Boolean), (shown) => shown.map(([kind, text]) => element("span", kind, text)));
}

export function showFigures({ source, frame, figures = {} }) {
  write($("state"), figures.state?.replaceAll("_", " ") ?? "–");
  write($("rate"), figure(figures.rate_hz, 1, "/s"));
  write($("latency"), figure(figures.latency_ms, 1, "ms"));
  write($("drops"), figure(figures.drops, 0));
  $("unrecorded-figure").hidden = !figures.unrecorded;
  write($("unrecorded"), figure(figures.unrecorded, 0));
  write($("seq"), frame?.seq ?? "–");
  write($("model"), frame?.model ?? "–");
  write($("flags"), frame ? frame.flags.join(", ") || "none" : "–");
  $("flags").classList.toggle("raised", Boolean(frame?.flags.length));
  const recorded = source === "replay" && frame ? recordedTime(frame.time_ms) : "";
  $("recorded-figure").hidden = !recorded;
  write($("recorded"), recorded);
}
