// Where we are in a take, and how that moves. It knows nothing of the document.
import { recall, remember } from "./address.js";
import { LONG_PAUSE_S } from "./history.js";
import { elapsed, seconds } from "./words.js";

/** Playing waits this long in a long pause, by the viewer's clock, and then jumps to its end. */
const GAP_WAIT_S = 1.5;
/** After a stall, such as a hidden tab, playing carries on from where it was. */
const LONGEST_TICK_S = 0.5;
/** Less than any step between two frames. */
const INSTANT_S = 1e-6;

export class Player {
  playing = false;
  speed = 1;
  /** The timeline of the latest snapshot, or null when the page shows a stream. */
  take = null;
  /** The time that the user wants. While playing, it runs smoothly between the frames. */
  at_s;
  /** The frame to ask for: `{at_s, step}` until the server has found it, then `{index}`. */
  wish;
  /** What is wrong with the address's time, until the user goes to another. */
  trouble = "";
  #onChange;
  #tick_ms = 0;
  #waited_s = 0;
  #blocked = false;
  #animation;
  /** The address's time, until it has been found. */
  #opened_s;

  constructor(onChange) {
    this.#onChange = onChange;
    this.at_s = seconds(recall("at") || "0");
    if (!Number.isFinite(this.at_s)) {
      this.trouble = `The address's \`at=${recall("at")}\` is not a time. Give one as in \`at=90\` or \`at=1:30\`.`;
      this.at_s = 0;
    }
    [this.wish, this.#opened_s] = [{ at_s: this.at_s, step: 0 }, this.at_s];
  }

  /** `current` says that the snapshot answers the present wish, and not an earlier one. */
  update({ take = null, level }, current) {
    this.take = take;
    this.#blocked = !take || level === "working";
    if (this.#blocked || !current) return;
    if (take.finished && this.#opened_s > take.duration_s + INSTANT_S) {
      this.trouble = `The address asks for ${elapsed(this.#opened_s)}, but the take ends at ${elapsed(take.duration_s)}.`;
    }
    this.#opened_s = 0;
    this.wish = { index: take.index };
    if (this.playing && this.#isAtEnd()) this.pause();
    this.at_s = this.playing ? Math.max(this.at_s, take.at_s) : take.at_s;
    if (!this.playing) remember("at", take.at_s, true);
  }

  /** Stands still until the next snapshot. */
  block() {
    this.#blocked = true;
  }

  play() {
    if (this.#isAtEnd() && this.wish.index === this.take.index) this.seek(0);
    this.playing = true;
    this.#tick_ms = performance.now();
    this.#animation = requestAnimationFrame(() => this.#tick());
    this.#onChange();
  }

  pause() {
    this.playing = false;
    cancelAnimationFrame(this.#animation);
    this.#onChange();
  }

  toggle() {
    if (this.playing) this.pause();
    else this.play();
  }

  /** To the frame that was the newest at `at_s`, and `step` frames on. */
  seek(at_s, step = 0) {
    this.at_s = Math.min(Math.max(at_s, 0), this.take.duration_s);
    this.wish = { at_s: this.at_s, step };
    [this.#waited_s, this.#opened_s, this.trouble] = [0, 0, ""];
    this.#onChange();
  }

  /** By at least `by_s`, so that a gap is crossed in either direction. */
  jump(by_s) {
    if (by_s > 0) this.seek(this.at_s + by_s - INSTANT_S, 1);
    else this.seek(this.at_s + by_s + INSTANT_S);
  }

  step(frames) {
    this.wish = { ...this.wish, step: (this.wish.step ?? 0) + frames };
    this.trouble = "";
    this.pause();
  }

  /** When someone next arrives, if they do. */
  get arrival_s() {
    return this.take.arrivals_s.find((arrival_s) => arrival_s > this.at_s);
  }

  #isAtEnd() {
    return this.take.finished && this.take.next_s === null;
  }

  #tick() {
    const now_ms = performance.now(), step_s = Math.min((now_ms - this.#tick_ms) / 1000, LONGEST_TICK_S);
    this.#tick_ms = now_ms;
    this.#animation = requestAnimationFrame(() => this.#tick());
    if (this.#blocked) return;
    const { at_s: shown_s, next_s, processed_s } = this.take;
    // If the processing is the slower, playing keeps to its pace.
    this.at_s = Math.max(this.at_s, Math.min(this.at_s + step_s * this.speed, processed_s));
    if ("index" in this.wish && next_s !== null) {  // so the frame on show is the one asked for
      this.#waited_s += step_s;
      const skips = next_s - shown_s > LONG_PAUSE_S && this.#waited_s > GAP_WAIT_S;
      if (skips || this.at_s >= next_s) return this.seek(Math.max(this.at_s, next_s));
    }
    this.#onChange();
  }
}
