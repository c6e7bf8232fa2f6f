// A plot with labelled axes. Everything in it is placed by shares of its size and scaled by the
// browser, so it is sharp on any screen and there is nothing to redraw when the window changes.
import { element, fill, shape } from "./dom.js";

/** The multiples of `step` from `low` to `high`. */
export function ticks(low, high, step) {
  const first = Math.ceil(low / step), count = Math.floor(high / step) - first + 1;
  return Array.from({ length: count }, (_, i) => (first + i) * step);
}

/** An SVG whose coordinates are per cent of its width and height. */
export const sheet = () => shape("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" });

export const polyline = (points, className) =>
  shape("polyline", { class: className, points: points.map((at) => at.map((v) => v.toFixed(2))).join(" ") });

export class Plot {
  #x; #y;
  #xLabels = element("div", "x-labels");
  #yLabels = element("div", "y-labels");
  #grid = sheet();
  #canvas = element("canvas");
  area = element("div", "area", this.#canvas, this.#grid);

  constructor(node, xTitle, yTitle) {
    node.classList.add("plot");
    node.append(
      element("div", "y-title", yTitle),
      this.#yLabels,
      this.area,
      this.#xLabels,
      element("div", "x-title", xTitle),
    );
  }

  /** Each axis is `{low, high, ticks, label}`. */
  setAxes(x, y) {
    [this.#x, this.#y] = [x, y];
    const across = x.ticks.map((value) => [this.at(value, 0)[0], x.label(value)]);
    const down = y.ticks.map((value) => [this.at(0, value)[1], y.label(value)]);
    fill(this.#xLabels, across, () => across.map((tick) => label("left", ...tick)));
    fill(this.#yLabels, down, () => down.map((tick) => label("top", ...tick)));
    fill(this.#grid, [across, down], () => [
      ...across.map(([left]) => polyline([[left, 0], [left, 100]], "grid")),
      ...down.map(([top]) => polyline([[0, top], [100, top]], "grid")),
    ]);
  }

  /** In per cent, from the left and from the top. */
  at(x, y) {
    const share = (value, { low, high }) => (100 * (value - low)) / (high - low);
    return [share(x, this.#x), 100 - share(y, this.#y)];
  }

  /** The point under a pointer, kept within the axes. */
  under({ clientX, clientY }) {
    const { left, bottom, width, height } = this.area.getBoundingClientRect();
    const value = (share, { low, high }) => low + (high - low) * Math.min(Math.max(share, 0), 1);
    return [value((clientX - left) / width, this.#x), value((bottom - clientY) / height, this.#y)];
  }

  get middle() {
    return [this.#x, this.#y].map(({ low, high }) => (low + high) / 2);
  }

  line(points, className) {
    return polyline(points.map(([x, y]) => this.at(x, y)), className);
  }

  marker([x, y], className, ...children) {
    const marker = element("span", className, ...children), [left, top] = this.at(x, y);
    Object.assign(marker.style, { left: `${left}%`, top: `${top}%` });
    return marker;
  }

  /** A new layer over the others. Its `draw` replaces its own lines and markers alone. */
  layer() {
    const lines = sheet(), markers = element("div", "markers");
    this.area.append(lines, markers);
    return {
      markers,
      draw(nodes) {
        lines.replaceChildren(...nodes.filter((node) => node instanceof SVGElement));
        markers.replaceChildren(...nodes.filter((node) => node instanceof HTMLElement));
      },
    };
  }

  /** Replaces the picture behind the layers. `paint` is given its pixels, row by row, all clear. */
  paint(width, height, paint) {
    if (this.#canvas.width !== width || this.#canvas.height !== height) {
      Object.assign(this.#canvas, { width, height });
    }
    const image = new ImageData(width, height);
    paint(new Uint32Array(image.data.buffer));
    this.#canvas.getContext("2d").putImageData(image, 0, 0);
  }
}

function label(side, percent, text) {
  const made = element("span", "", text);
  made.style[side] = `${percent}%`;
  return made;
}
