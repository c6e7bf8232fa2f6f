// Numbers and states, as people read them.

export const LEVELS = {
  live: "Live",
  replay: "Replay",
  starting: "Starting",
  missing: "Missing",
  stale: "Stale",
  ended: "Ended",
  working: "Processing",
  offline: "Offline",
};

/** At any other level, the picture is not the one that was asked for. */
export const isCurrent = (level) => level === "live" || level === "replay";

export const OCCUPANCY = { occupied: "Occupied", clear: "Clear", unknown: "Unknown" };
export const POSTURES = { standing: "standing", sitting: "sitting", lying: "lying", on_floor: "on the floor" };

/** A file with no clock of its own counts from 1970, which is not worth showing. */
const EARLIEST_MS = Date.UTC(2000, 0);

const padded = (value, width = 2) => String(value).padStart(width, "0");

export function signed(value, digits = 0) {
  const size = Math.abs(value).toFixed(digits);
  return +size === 0 ? size : (value > 0 ? "+" : "−") + size;
}

export const headcount = (count) => (count === 1 ? "1 person" : `${count} people`);

/** A count of none would look like an empty zone. */
export const zoneCount = ({ people, occupancy }) => (occupancy === "unknown" ? "?" : people);

/** As in 1:02:03.45, or 2:03.45 under an hour. */
export function elapsed(time_s) {
  const hundredths = Math.round(time_s * 100), minutes = Math.floor(hundredths / 6000);
  const rest = padded(((hundredths % 6000) / 100).toFixed(2), 5);
  if (minutes < 60) return `${minutes}:${rest}`;
  return `${Math.floor(minutes / 60)}:${padded(minutes % 60)}:${rest}`;
}

/** Reads seconds, or a time as `elapsed` writes it. Anything else is NaN. */
export const seconds = (text) =>
  /^(\d+:){0,2}\d*\.?\d+(e-?\d+)?$/.test(text) ? text.split(":").reduce((sum, part) => 60 * sum + Number(part), 0) : NaN;

/** In the browser's time zone, as in 2026-03-01 14:05:09.250. */
export function recordedTime(time_ms) {
  if (time_ms < EARLIEST_MS) return "";
  const local = new Date(time_ms - 60_000 * new Date(time_ms).getTimezoneOffset());
  return local.toISOString().slice(0, -1).replace("T", " ");
}

const CLOCK_PARTS = { day: { weekday: "short", day: "numeric", month: "short" }, second: { second: "2-digit" } };
const clocks = {};

/** The hour and minute in the browser's time zone, with any of the `parts` "day" and "second". */
export function clock(time_ms, ...parts) {
  const always = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
  clocks[parts] ??= new Intl.DateTimeFormat([], Object.assign(always, ...parts.map((part) => CLOCK_PARTS[part])));
  return clocks[parts].format(time_ms);
}

export const sentence = (words) => words[0].toUpperCase() + words.slice(1);

/** As in 7 h 5 min. */
export function length(span_s) {
  const minutes = Math.round(span_s / 60);
  if (span_s < 120) return `${Math.round(span_s)} s`;
  return minutes < 60 ? `${minutes} min` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}
