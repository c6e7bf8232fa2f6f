// Range against time: each frame's profile is a column, and the newest is also drawn as a curve.
import { PIXELS, dye, paintRamp } from "./colours.js";
import { $, element, write } from "./dom.js";
import { unbroken } from "./history.js";
import { Plot, polyline, sheet, ticks } from "./plot.js";
import { HISTORY_S, PROFILE_TOP_DB } from "./shared.js";
import { signed } from "./words.js";

const COLUMNS = 600, ROWS = 160;
const DB_PER_LEVEL = PROFILE_TOP_DB / 255;
/** The scale's top is never lower, so that an empty room stays dark. */
const MIN_TOP_DB = 20;
/** The plot reaches at least as far as any echo this strong, which noise never is. */
const ECHO_DB = 15;
const MIN_REACH_M = 5, MARGIN_M = 0.5;
const TIMES = {
  low: -HISTORY_S,
  high: 0,
  ticks: ticks(-HISTORY_S, 0, 10),
  label: (t_s) => (t_s ? `${signed(t_s)} s` : "now"),
};

const plot = new Plot($("waterfall"), "", "range (m)");
const marks = plot.layer(), curve = sheet();
$("waterfall").append(element("div", "curve", curve));

/** The palette brightens early, which suits amplitudes. Decibels already do that. */
const colourLevel = (share) => Math.round(255 * Math.min(share, 1) ** 1.6);
paintRamp($("range-ramp"), colourLevel);

export function showWaterfall(history) {
  const moments = history.with("profile"), now_s = history.now_s;
  const people = history.latest("people") ?? [];
  const { reach_m, top_db } = extent(moments, people);
  plot.setAxes(TIMES, { low: 0, high: reach_m, ticks: ticks(0, reach_m, Math.ceil(reach_m / 6)), label: String });
  plot.paint(COLUMNS, ROWS, (pixels) => paintColumns(pixels, moments, now_s, reach_m, top_db));
  marks.draw(people.map(({ id, range_m }) => dye(plot.marker([0, range_m], "mark person", id), id)));
  curve.replaceChildren(...moments.slice(-1).map(({ profile }) => outline(profile, top_db)));
  write($("range-top"), `${top_db} dB over the noise floor`);
}

function extent(moments, people) {
  let top = 0, end_m = 0, far_m = Math.max(0, ...people.map((track) => track.range_m));
  for (const { profile: { first_m, step_m, levels } } of moments) {
    for (let bin = 0; bin < levels.length; bin++) {
      top = Math.max(top, levels[bin]);
      if (levels[bin] * DB_PER_LEVEL > ECHO_DB) far_m = Math.max(far_m, first_m + bin * step_m);
    }
    end_m = Math.max(end_m, first_m + (levels.length - 1) * step_m);
  }
  return {
    reach_m: Math.min(Math.max(Math.ceil(far_m + MARGIN_M), MIN_REACH_M), end_m || MIN_REACH_M),
    top_db: Math.max(10 * Math.ceil((top * DB_PER_LEVEL) / 10), MIN_TOP_DB),
  };
}

/** A profile fills the time since the one before it, unless that was a gap. */
function paintColumns(pixels, moments, now_s, reach_m, top_db) {
  const colours = Uint32Array.from({ length: 256 }, (_, level) => PIXELS[colourLevel((level * DB_PER_LEVEL) / top_db)]);
  // Columns keep to the stream's clock, so that the picture slides and does not shimmer.
  const slot = (t_s) => Math.round((t_s * COLUMNS) / HISTORY_S);
  const columnAt = (t_s) => COLUMNS - 1 - (slot(now_s) - slot(t_s));
  const resumed = new Set(unbroken(moments).map(([first]) => first.t_s));
  let last_s;
  for (const { t_s, profile: { first_m, step_m, levels } } of moments) {
    // The newest reaches the edge, though another topic may be a frame ahead of it.
    const to = t_s === moments.at(-1).t_s ? COLUMNS - 1 : columnAt(t_s);
    const from = resumed.has(t_s) ? columnAt(t_s) - 1 : Math.min(columnAt(last_s) + 1, to);
    last_s = t_s;
    for (let row = 0; row < ROWS; row++) {
      const bin = (reach_m * (1 - (row + 0.5) / ROWS) - first_m) / step_m, below = Math.floor(bin);
      if (!(below >= 0 && below + 1 < levels.length)) continue;
      const colour = colours[Math.round(levels[below] + (levels[below + 1] - levels[below]) * (bin - below))];
      for (let column = Math.max(from, 0); column <= to; column++) pixels[row * COLUMNS + column] = colour;
    }
  }
}

function outline({ first_m, step_m, levels }, top_db) {
  const points = Array.from(levels, (level, bin) => [
    (100 * level * DB_PER_LEVEL) / top_db,
    plot.at(0, first_m + bin * step_m)[1],
  ]);
  return polyline([[0, points[0][1]], ...points, [0, points.at(-1)[1]]], "profile");
}
