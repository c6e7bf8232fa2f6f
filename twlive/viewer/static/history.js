// The moments that lead up to the frame on show. The server says which they are, so what is
// drawn from them does not depend on how the frame was reached.
import { decode } from "./colours.js";

/** Nothing is drawn across a longer pause, as the pipeline carries nothing across one. */
export const LONG_PAUSE_S = 5;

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
