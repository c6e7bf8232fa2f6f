// Which day of the history is loaded, and which part of it is on show. The address keeps both.
import { recall, remember } from "./address.js";

/** What can be shown at once, from the longest down, and the step of its axis. All are minutes. */
const STEPS = new Map([[1440, 240], [360, 60], [60, 10], [15, 3], [3, 1]]);
const DAY = 1440, MINUTE_MS = 60_000;

/** By the wall clock, so a day may have 23 or 25 hours. */
const later = (time_ms, minutes) => new Date(time_ms).setMinutes(new Date(time_ms).getMinutes() + minutes);
const recalled = (name) => new Date(Number(recall(name))).getTime() || null;

export class Period {
  now_ms = Date.now();
  minutes = STEPS.has(Number(recall("minutes"))) ? Number(recall("minutes")) : DAY;
  /** The day's end, or null while it keeps up with the present; and what a zoom centres on. */
  #end_ms = recalled("day"); #middle_ms = recalled("around");

  /** Days end at noon and at midnight, so that one of them holds a night whole. */
  get #latestEnd_ms() {
    return new Date(this.now_ms).setHours(new Date(this.now_ms).getHours() < 12 ? 12 : 24, 0, 0, 0);
  }

  get isLatest() {
    return this.day[1] >= this.#latestEnd_ms;
  }

  get day() {
    const end_ms = this.#end_ms ?? this.#latestEnd_ms;
    return [later(end_ms, -DAY), end_ms];
  }

  get shown() {
    const [start_ms, end_ms] = this.day, half_ms = (this.minutes * MINUTE_MS) / 2;
    if (this.minutes === DAY) return this.day;
    const wanted_ms = this.#middle_ms ?? Math.min((start_ms + end_ms) / 2, this.now_ms);
    const middle_ms = Math.min(Math.max(wanted_ms, start_ms + half_ms), end_ms - half_ms);
    return [middle_ms - half_ms, middle_ms + half_ms];
  }

  /** Round times of day, none so near an end that its label would stick out. */
  get ticks_ms() {
    const [from_ms, to_ms] = this.shown, step = STEPS.get(this.minutes), edge_ms = (to_ms - from_ms) / 30;
    const all_ms = Array.from({ length: DAY / step }, (_, i) => later(this.day[0], i * step));
    return all_ms.filter((time_ms) => time_ms > from_ms + edge_ms && time_ms < to_ms - edge_ms);
  }

  zoom(minutes) {
    this.minutes = minutes;
    this.#settle(this.day[1]);
  }

  /** As near as still leaves some time on either side. */
  zoomTo(from_ms, to_ms) {
    this.#middle_ms = Math.round((from_ms + to_ms) / 2);
    this.zoom([...STEPS.keys()].findLast((minutes) => minutes * MINUTE_MS >= 1.2 * (to_ms - from_ms)) ?? DAY);
  }

  /** By half of what is on show. `sign` is -1 for earlier and 1 for later. */
  move(sign) {
    const { shown, day } = this, side = Number(sign > 0);
    this.#middle_ms = this.minutes === DAY ? null : shown[side];
    this.#settle(shown[side] === day[side] ? later(day[1], (sign * DAY) / 2) : day[1]);
  }

  #settle(end_ms) {
    this.#end_ms = this.minutes === DAY && end_ms >= this.#latestEnd_ms ? null : end_ms;
    const choices = { day: this.#end_ms, minutes: this.minutes, around: this.#middle_ms };
    for (const [name, value] of Object.entries(choices)) remember(name, value, true);
  }
}
