// The stored history: a timeline for the room and for each zone, over a plot of breathing rates.
import { $, element, fill, prose, write } from "./dom.js";
import { errand } from "./link.js";
import { Plot, ticks } from "./plot.js";
import { visits } from "./visits.js";
import { OCCUPANCY, length } from "./words.js";

const HOUR_MS = 3_600_000;
/** The daemon writes its history this often. */
const REFRESH_MS = 10_000;
const TICKS = 6;
/** Rates come each minute, so a line is never drawn across a longer wait. */
const RATE_GAP_MS = 150_000;
const HINT = "Point at a span, or tap it, for its times.";

const plot = new Plot($("rates"), "", "breaths a minute"), layer = plot.layer();
/** `chosen_ms` ends the window, or is null while the window keeps up with `now_ms`. */
let endpoint, now_ms, chosen_ms = null, asked = null, asked_ms = 0;

const hours = () => Number($("day-length").value);
const clock = (time_ms, more) => new Date(time_ms).toLocaleString([], { hour: "2-digit", minute: "2-digit", hourCycle: "h23", ...more });

/** A day goes by the wall clock, so it may have 23 or 25 hours. */
function after(time_ms, share) {
  const time = new Date(time_ms);
  return hours() < 24 ? time_ms + share * hours() * HOUR_MS : time.setHours(time.getHours() + share * 24);
}

/** Windows end half a length apart, so that one of them holds a night whole. */
function latestEnd() {
  let end_ms = new Date(now_ms).setHours(0, 0, 0, 0);
  while (end_ms <= now_ms) end_ms = after(end_ms, 0.5);
  return end_ms;
}

export function showDay({ history, endpoint: shown, frame, level }) {
  $("day").hidden = !history;
  if (!history || level === "offline") return;
  if (shown !== endpoint) {
    [endpoint, chosen_ms] = [shown, null];
    $("lanes").replaceChildren();
    layer.draw([]);
  }
  now_ms = frame?.time_ms ?? Date.now();  // a replay has a clock of its own
  load();
}

async function load() {
  const until_ms = chosen_ms ?? latestEnd(), wish = { since_ms: after(until_ms, -1), until_ms };
  const key = JSON.stringify([endpoint, wish]);
  if (key === asked && Date.now() < asked_ms + REFRESH_MS) return;
  const isNew = key !== asked;
  [asked, asked_ms] = [key, Date.now()];
  $("later").disabled = chosen_ms === null;
  try {
    const summary = await errand("history", endpoint, wish);
    if (key !== asked) return;
    draw(summary, wish);
    if (isNew || $("day").classList.contains("failed")) fill($("day-note"), HINT, prose);
    $("day").classList.remove("failed");
  } catch (error) {
    if (key !== asked) return;
    $("day").classList.add("failed");
    fill($("day-note"), error.message, prose);
  }
}

function draw({ spans, breathing, places }, { since_ms, until_ms }) {
  const day = { weekday: "short", day: "numeric", month: "short" };
  write($("day-window"), `${clock(since_ms, day)} to ${clock(until_ms, day)}`);
  const rates = breathing.map((rate) => rate.breaths_per_minute);
  const low = Math.min(10, 5 * Math.floor(Math.min(...rates) / 5)), high = Math.max(20, 5 * Math.ceil(Math.max(...rates) / 5));
  const times_ms = Array.from({ length: TICKS - 1 }, (_, i) => after(since_ms, (i + 1) / TICKS));
  plot.setAxes(
    { low: since_ms, high: until_ms, ticks: times_ms, label: (time_ms) => clock(time_ms) },
    { low: low - 1, high: high + 1, ticks: ticks(low, high, high - low > 20 ? 10 : 5), label: String },
  );
  layer.draw(runsOf(breathing).map((run) => plot.line([run[0], ...run], "rate")));
  const zones = [...new Set(spans.map((span) => span.zone))];
  $("lanes").replaceChildren(...zones.map((zone) => lane(zone, spans.filter((span) => span.zone === zone))));
  if (chosen_ms === null) visits.recall(places);
}

/** Each person's rates as lines, which break where none was sure. */
function runsOf(breathing) {
  const runs = [], latest = new Map();
  for (const { id, time_ns, breaths_per_minute } of breathing) {
    const point = [time_ns / 1e6, breaths_per_minute];
    if (!latest.has(id) || point[0] - latest.get(id).at(-1)[0] > RATE_GAP_MS) runs.push(latest.set(id, []).get(id));
    latest.get(id).push(point);
  }
  return runs;
}

function lane(zone, spans) {
  const name = zone ?? "The room", length_s = ({ start_ns, end_ns }) => (end_ns - start_ns) / 1e9;
  const occupied_s = spans.filter((span) => span.occupancy === "occupied").reduce((sum, span) => sum + length_s(span), 0);
  const marks = spans.map((span) => {
    const mark = element("i", span.occupancy), ends_ms = [span.start_ns / 1e6, span.end_ns / 1e6];
    const [left, right] = ends_ms.map((time_ms) => plot.at(time_ms, 0)[0]);
    Object.assign(mark.style, { left: `${left}%`, width: `${right - left}%` });
    mark.onpointerenter = () => {
      const times = ends_ms.map((time_ms) => clock(time_ms, { second: "2-digit" })).join(" to ");
      fill($("day-note"), `${name}: ${OCCUPANCY[span.occupancy].toLowerCase()} from ${times}, for ${length(length_s(span))}.`, (text) => [text]);
    };
    return mark;
  });
  const total = element("small", "", occupied_s ? `occupied ${length(occupied_s)}` : "");
  return element("div", "lane", element("p", "", element("b", "", name), " ", total), element("div", "", ...marks));
}

for (const [id, share] of [["earlier", -0.5], ["later", 0.5]]) {
  $(id).onclick = () => {
    const end_ms = after(chosen_ms ?? latestEnd(), share);
    chosen_ms = end_ms < latestEnd() ? end_ms : null;
    load();
  };
}
$("day-length").onchange = load;
