// The moments that lead up to the frame on show. The server says which they are, so what is
// drawn from them does not depend on how the frame was reached.
import { decode } from "./colours.js";

/** The pipeline carries no image across a longer pause. */
export const LONG_PAUSE_S = 5;
/** A step of over this many usual ones is a gap, unless it is too short to hide part of a breath. */
const GAP_STEPS = 2.5, MIN_GAP_S = 0.3;

/** Splits timed items at their gaps, across which nothing may be drawn. */
export function unbroken(items) {
  const steps_s = items.slice(1).map(({ t_s }, i) => t_s - items[i].t_s);
  const usual_s = [...steps_s].sort((a, b) => a - b)[(steps_s.length - 1) >> 1];
  const gap_s = Math.min(Math.max(GAP_STEPS * usual_s, MIN_GAP_S), LONG_PAUSE_S), runs = [];
  items.forEach((item, i) => (i && steps_s[i - 1] <= gap_s ? runs.at(-1).push(item) : runs.push([item])));
  return runs;
}

export class History {
  #moments = [];

  /** Says whether anything changed. */
  update({ kept, moments }) {
    if (kept === this.#moments.length && !moments.length) return false;
    for (const { profile } of moments) if (profile) profile.levels = decode(profile.levels);
    this.#moments = [...this.#moments.slice(this.#moments.length - kept), ...moments];
    return true;
  }

  get now_s() {
    return this.#moments.reduce((latest_s, { t_s }) => Math.max(latest_s, t_s), 0);
  }

  /** The moments that tell of `part`: "profile", "echoes" or "people". Oldest first. */
  with(part) {
    return this.#moments.filter((moment) => moment[part]);
  }

  latest(part) {
    return this.#moments.findLast((moment) => moment[part])?.[part];
  }

  /** The pipeline's latest word on the room and its zones. Once it is not `current`, nothing is known. */
  occupancy(current) {
    const zones = this.latest("zones") ?? [];
    return current
      ? { room: this.latest("occupancy") ?? "unknown", zones }
      : { room: "unknown", zones: zones.map((zone) => ({ ...zone, occupancy: "unknown" })) };
  }

  /** For each person's id, their track at each moment, with its `t_s`. */
  paths() {
    const paths = new Map();
    let last_s = -Infinity;
    for (const { t_s, people } of this.with("people")) {
      if (t_s - last_s > LONG_PAUSE_S) paths.clear();  // an id may be someone else's by now
      last_s = t_s;
      for (const track of people) {
        if (!paths.has(track.id)) paths.set(track.id, []);
        paths.get(track.id).push({ ...track, t_s });
      }
    }
    return paths;
  }
}
