// Who is there: the zones' counts, and a card for each person, with a still person's breathing.
import { dye } from "./colours.js";
import { $, element, fill, write } from "./dom.js";
import { unbroken } from "./history.js";
import { polyline, sheet } from "./plot.js";
import { HISTORY_S } from "./shared.js";
import { OCCUPANCY, POSTURES, headcount, length, signed, zoneCount } from "./words.js";

/** The trace is never magnified further, so that noise does not look like breathing. */
const MIN_SPAN_MM = 1;

const NOBODY = {
  occupied: "Someone was here a moment ago.",
  clear: "Nobody is detected.",
  unknown: "The sensor has not looked long enough to tell, or cannot see enough of the room.",
};

export function showPeople(history, paths, { room, zones }, current, placeOf) {
  const people = history.latest("people");
  $("occupancy").className = room;
  write($("occupancy"), OCCUPANCY[room]);
  write($("count"), people?.length ? headcount(people.length) : "");
  write($("nobody"), people && current ? NOBODY[room] : "Nothing is known.");
  $("nobody").hidden = Boolean(people?.length);
  $("caution").hidden = !people?.some((track) => track.activity === "still");
  fill($("zones"), zones, () => zones.map(zoneChip));
  const causes = zones.filter(({ cause }) => cause).map(({ name, cause }) => `${name} is unknown: ${cause}.`);
  fill($("causes"), causes, () => causes.map((cause) => element("li", "", cause)));
  const inOrder = [...(people ?? [])].sort((a, b) => a.id - b.id);
  $("people").replaceChildren(...inOrder.map((track) => card(track, placeOf(track), paths.get(track.id), history.now_s)));
}

function zoneChip(zone) {
  const chip = element("li", zone.occupancy, element("span", "", zone.name), " ", element("b", "", zoneCount(zone)));
  chip.title = OCCUPANCY[zone.occupancy];
  return chip;
}

function card(track, place_m, path, now_s) {
  const { id, activity, posture, still_s, zones, range_m, vx_m_s, vz_m_s, breaths_per_minute } = track;
  const still = activity === "still";
  const doing = [POSTURES[posture], ...zones].filter(Boolean);
  doing.unshift(still ? `Still${still_s >= 1 ? ` for ${length(still_s)}` : ""}` : "Moving");
  const place = place_m ? `x ${signed(place_m[0], 2)} m, z ${place_m[1].toFixed(2)} m` : `${range_m.toFixed(2)} m away`;
  const speed = vx_m_s === null ? [] : reading(Math.hypot(vx_m_s, vz_m_s).toFixed(1), "m/s");
  const rate = breaths_per_minute === null
    ? reading("–", "rate not sure")
    : reading(breaths_per_minute.toFixed(0), "breaths a minute");
  const item = element(
    "li",
    posture === "on_floor" ? "on-floor" : "",
    element("span", "mark person", id),
    element("div", "about", element("b", "", doing.join(" · ")), element("small", "", place)),
    element("div", "reading", ...(still ? rate : speed)),
    ...(still ? [breathingTrace(path, now_s)] : []),
  );
  return dye(item, id);
}

const reading = (value, unit) => [element("b", "", value), " ", element("small", "", unit)];

/** Since they last moved, because getting up or sitting down would dwarf the breaths. */
function breathingTrace(wholePath, now_s) {
  const path = wholePath.slice(wholePath.findLastIndex((track) => track.activity === "moving") + 1);
  const measured = path.filter(({ chest_mm }) => chest_mm !== null), samples = measured.map(({ chest_mm }) => chest_mm);
  if (samples.length < 2) return element("div", "breathing", element("small", "", "Listening for breathing…"));
  const low = Math.min(...samples), high = Math.max(...samples), span_mm = Math.max(high - low, MIN_SPAN_MM);
  const point = ({ t_s, chest_mm }) => [100 + (100 * (t_s - now_s)) / HISTORY_S, 50 - (88 * (chest_mm - (low + high) / 2)) / span_mm];
  const trace = sheet();
  trace.append(...unbroken(measured).map((run) => polyline(run.map(point), "breath")));
  const caption = `The last ${HISTORY_S} s. The trace spans ${(high - low).toFixed(1)} mm.`;
  return element("div", "breathing", trace, element("small", "", caption));
}
