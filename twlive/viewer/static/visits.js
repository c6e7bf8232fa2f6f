// A faint map of where people have been: since the page was opened, and in the stored history.
// It is kept in the sensor's axes, so that it moves with a sensor that is being placed.
import { onPlan } from "./geometry.js";

const CELL_M = 0.2, PIXELS = 64;
/** A place is at its brightest after this long. The scale is logarithmic, so that paths show too. */
const FULL_S = 600, MAX_ALPHA = 150, COLOUR = 0xffc85c;

class Visits {
  #subject; #counted_s; #seen = new Map(); #stored = []; #painted; #version = 0;

  follow({ endpoint, name }, history) {
    if ((endpoint ?? name) !== this.#subject) {
      [this.#subject, this.#seen, this.#stored, this.#counted_s] = [endpoint ?? name, new Map(), [], undefined];
    }
    const moments = history.with("people"), now_s = moments.at(-1)?.t_s;
    if (now_s < this.#counted_s) this.#counted_s = undefined;  // a new stream, or a step back in a take
    moments.forEach(({ t_s, people }, i) => {
      if (!i || t_s <= this.#counted_s) return;
      for (const { x_m, y_m, z_m } of people.filter(({ x_m }) => x_m !== null)) {
        const cell = String([x_m, y_m, z_m].map((metres) => Math.round(metres / CELL_M)));
        this.#seen.set(cell, (this.#seen.get(cell) ?? 0) + Math.min(t_s - moments[i - 1].t_s, 1));
      }
    });
    this.#counted_s = now_s;
    this.#version = Math.floor(now_s);
  }

  /** `places` are a history's. */
  recall(places) {
    this.#stored = places.map(({ x_m, y_m, z_m, seconds }) => [[x_m, y_m, z_m], seconds]);
    this.#painted = null;
  }

  /** With no `pose`, it paints nothing. */
  paint(plot, pose) {
    const painted = JSON.stringify(pose && [pose, this.#subject, this.#version, plot.at(0, 0), plot.at(1, 1)]);
    if (painted === this.#painted) return;
    this.#painted = painted;
    const seen = [...this.#seen].map(([cell, seconds]) => [cell.split(",").map((i) => i * CELL_M), seconds]);
    const spent_s = new Float32Array(PIXELS * PIXELS), share = (metres) => plot.at(metres, 0)[0] / 100;
    const blur = Math.max(0.6 * CELL_M * (share(1) - share(0)) * PIXELS, 0.5), reach = Math.ceil(3 * blur);
    for (const [point, seconds] of pose ? [...this.#stored, ...seen] : []) {
      const [x, y] = plot.at(...onPlan(pose, point)).map((percent) => (percent * PIXELS) / 100 - 0.5);
      const around = (at) => Array.from({ length: 2 * reach + 1 }, (_, i) => Math.round(at) - reach + i).filter((i) => i >= 0 && i < PIXELS);
      for (const row of around(y)) {
        for (const column of around(x)) spent_s[row * PIXELS + column] += seconds * Math.exp(-((Math.hypot(column - x, row - y) / blur) ** 2));
      }
    }
    const alpha = (seconds) => MAX_ALPHA * Math.min(Math.log1p(5 * seconds) / Math.log1p(5 * FULL_S), 1);
    plot.paint(PIXELS, PIXELS, (pixels) => spent_s.forEach((seconds, i) => (pixels[i] = (alpha(seconds) << 24) | COLOUR)));
  }
}

export const visits = new Visits();
