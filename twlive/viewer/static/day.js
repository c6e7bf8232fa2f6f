// The stored history: a day at a glance, a timeline for the room and each zone, breathing rates,
// and a list of what happened. A whole day is loaded, so a zoom needs nothing of the daemon.
import { dye } from "./colours.js";
import { $, element, fill, prose, write } from "./dom.js";
import { happenings, ofSpan, onFloor, showList } from "./happenings.js";
import { errand } from "./link.js";
import { Period } from "./period.js";
import { Plot, ticks } from "./plot.js";
import { visits } from "./visits.js";
import { clock, isCurrent } from "./words.js";

/** The daemon writes its history this often. */
const REFRESH_MS = 10_000;
/** Rates come each minute, so a line is never drawn across a longer wait. */
const RATE_GAP_MS = 150_000;
const NOTHING = { glance: [], spans: [], postures: [], events: [], breathing: [], places: [] };
const HINT = "Choose a span or an event to zoom to it, or a zone's name to list only that.";

const plot = new Plot($("rates"), "", "breaths a minute"), layer = plot.layer(), period = new Period();
/** The sensor's clock may differ from the browser's, and a replay has one of its own. */
let endpoint, clockAhead_ms = 0;
let history = NOTHING, asked = null, asked_ms = 0;
/** The key of the chosen happening, and the zone that alone is listed. The room is null. */
let chosen, listedZone;

export function showDay({ history: isKept, endpoint: shown, frame, level }) {
  $("day").hidden = $("to-day").hidden = !isKept;
  if (!isKept || level === "offline") return;
  if (shown !== endpoint) [endpoint, clockAhead_ms, listedZone] = [shown, 0, undefined];
  if (frame && isCurrent(level)) clockAhead_ms = frame.time_ms - Date.now();
  period.now_ms = Date.now() + clockAhead_ms;
  load();
}

/** If a refresh fails, what was loaded stays. */
async function load() {
  const [since_ms, until_ms] = period.day, key = JSON.stringify([endpoint, since_ms]);
  if (key === asked && Date.now() < asked_ms + REFRESH_MS) return;
  const isNew = key !== asked, time_zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  [asked, asked_ms] = [key, Date.now()];
  if (isNew) draw(NOTHING);
  const answer = await errand("history", endpoint, { since_ms, until_ms, time_zone }).catch((error) => ({ error }));
  if (key !== asked) return;
  fill($("day-trouble"), answer.error?.message ?? "", prose);
  if (answer.error) return;
  draw(answer);
  if (period.isLatest) visits.recall(answer.places);
}

function draw(loaded = history) {
  history = loaded;
  const [from_ms, to_ms] = period.shown, rates = history.breathing.map((rate) => rate.breaths_per_minute);
  const low = Math.min(10, 5 * Math.floor(Math.min(...rates) / 5)), high = Math.max(20, 5 * Math.ceil(Math.max(...rates) / 5));
  const between = (ends_ms) => ends_ms.map((time_ms) => clock(time_ms, "day")).join(" to ");
  write($("day-window"), between(period.day));
  write($("day-shown"), between(period.shown));
  fill($("glance"), history.glance, (lines) => lines.map((line) => element("li", "", line)));
  [$("day-length").value, $("later").disabled] = [period.minutes, to_ms >= period.now_ms];
  plot.setAxes(
    { low: from_ms, high: to_ms, ticks: period.ticks_ms, label: (time_ms) => clock(time_ms) },
    { low: low - 1, high: high + 1, ticks: ticks(low, high, high - low > 20 ? 10 : 5), label: String },
  );
  layer.draw(rateNodes(from_ms, to_ms));
  const zones = [...new Set(history.spans.map((span) => span.zone))], items = happenings(history);
  const marked = [...history.spans.map(ofSpan), ...onFloor(history), ...items.filter(({ key }) => key === chosen)];
  fill($("lanes"), zones, () => zones.map(lane));
  zones.forEach((zone, i) => {
    const [name, track] = $("lanes").children[i].children;
    name.ariaPressed = zone === listedZone;
    track.replaceChildren(...marked.filter((item) => item.zones.includes(zone)).map(mark));
  });
  const listed = items.filter(({ zones }) => listedZone === undefined || zones.includes(listedZone));
  showList(listed, chosen, (key) => choose(happenings(history).find((item) => item.key === key)));
  if (history === NOTHING) write($("day-note"), HINT);
}

/** Each person's rates as lines, which break where none was sure. The first on show has their number. */
function rateNodes(from_ms, to_ms) {
  const lines = [], latest = new Map(), labels = new Map();
  for (const { person, time_ns, breaths_per_minute } of history.breathing) {
    const point = [time_ns / 1e6, breaths_per_minute];
    if (!latest.has(person) || point[0] - latest.get(person).at(-1)[0] > RATE_GAP_MS) lines.push([person, latest.set(person, [point]).get(person)]);
    latest.get(person).push(point);
    if (!labels.has(person) && point[0] >= from_ms && point[0] <= to_ms) labels.set(person, dye(plot.marker(point, "mark person", person), person));
  }
  return [...lines.map(([person, points]) => dye(plot.line(points, "rate"), person)), ...labels.values()];
}

function lane(zone) {
  const name = element("button", "", zone ?? "The room");
  name.onclick = () => {
    listedZone = zone === listedZone ? undefined : zone;
    draw();
  };
  return element("div", "lane", name, element("div"));
}

function mark(item) {
  const made = element("i", `${item.kind} ${item.key === chosen ? "chosen" : ""}`);
  const [left, right] = item.ends_ms.map((time_ms) => plot.at(time_ms, 0)[0]);
  Object.assign(made.style, { left: `${Math.max(left, 0)}%`, right: `${100 - Math.min(right, 100)}%` });
  [made.hidden, made.title, made.onclick] = [right < 0 || left > 100, `${item.what}. ${item.times}.`, () => choose(item)];
  return made;
}

function choose({ key, what, times, ends_ms }) {
  chosen = key;
  period.zoomTo(...ends_ms);
  write($("day-note"), `${what}. ${times}.`);
  draw();
  $("lanes").scrollIntoView({ block: "nearest" });
}

for (const [id, sign] of [["earlier", -1], ["later", 1]]) {
  $(id).onclick = () => {
    period.move(sign);
    draw();
    load();
  };
}
$("day-length").onchange = () => {
  period.zoom(Number($("day-length").value));
  draw();
};
$("to-day").onclick = () => $("day").scrollIntoView();
