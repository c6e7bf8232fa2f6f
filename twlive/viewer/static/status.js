// What surrounds the pictures: whether they can be trusted, where they are from, and the figures.
import { plainAddress } from "./address.js";
import { $, element, fill, prose, write } from "./dom.js";
import { LEVELS, recordedTime } from "./words.js";

const NO_TIME = "This file does not tell when its frames were taken, so times are assumed, and there are no speeds or breathing rates. `twlive import --rate HZ` supplies them.";

const figure = (value, digits, unit = "") => (value == null ? "–" : `${value.toFixed(digits)} ${unit}`.trim());

/** `label` is the word for the level, where the usual one will not do. */
export function showCondition({ level, reason, faults = [], frame }, label = LEVELS[level]) {
  document.body.dataset.level = level;
  write($("level"), label);
  const notices = [[reason, "reason"], ...faults.filter((fault) => !reason?.includes(fault)).map((fault) => [fault, "fault"])];
  if (frame?.flags.includes("no_time")) notices.push([NO_TIME, "fault"]);
  fill($("notices"), notices.filter(([text]) => text), (shown) =>
    shown.map(([text, kind]) => element("p", kind, ...prose(text))),
  );
}

/** What of a take is cut off, damaged or could not be processed. */
export function showLosses({ losses = [] }) {
  $("losses").hidden = !losses.length;
  fill($("loss-list"), losses, () => losses.map((loss) => element("li", "", ...prose(loss))));
}

/** Where the address names something else, a link to what the viewer has. */
export function showOffer({ offer }) {
  $("offer").hidden = !offer;
  $("offer").href = plainAddress();
  write($("offer"), `Show ${offer} instead`);
}

export function showOrigin({ title, source, frame, flags, figures }) {
  document.title = title ? `${title} · twlive` : "twlive";
  document.body.classList.toggle("of-take", source === "take");
  $("file").hidden = source !== "take";
  write($("file"), title ?? "");
  const badges = [
    source === "replay" && ["replay", "Replay of a file"],
    (source === "sim" || (frame?.flags ?? flags)?.includes("simulated")) && ["simulated", "Simulated: no real sensor"],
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
