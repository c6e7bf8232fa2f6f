// The layer of the plan that stays put: the walls, the zones with their labels, and the sensor.
import { element } from "./dom.js";
import { zoneCount } from "./words.js";

export class RoomLayer {
  #plot; #layer; #shown;

  constructor(plot) {
    this.#plot = plot;
    this.#layer = plot.layer();
    new ResizeObserver(() => this.#spreadLabels()).observe(plot.area);
  }

  /** `counts` are the pipeline's zones. It draws only what is new, since labels must be measured. */
  show({ walls, zones }, counts) {
    const plot = this.#plot, shown = JSON.stringify([walls, zones, counts, plot.at(0, 0), plot.at(1, 1)]);
    if (shown === this.#shown) return;
    this.#shown = shown;
    this.#layer.draw([
      ...zones.flatMap((zone) => this.#zoneNodes(zone, counts.find(({ name }) => name === zone.name))),
      ...walls.map((wall) => plot.line(wall, "wall")),
      plot.marker([0, 0], "mark sensor"),
    ]);
    this.#spreadLabels();
  }

  #zoneNodes({ name, outline }, count = { occupancy: "unknown" }) {
    if (!outline.length) return [];
    const [xs, zs] = [0, 1].map((axis) => outline.map((point) => point[axis]));
    const topMiddle = [(Math.min(...xs) + Math.max(...xs)) / 2, Math.max(...zs)];
    const words = [element("span", "", name), element("b", "", zoneCount(count))];
    return [
      this.#plot.line([...outline, outline[0]], `zone ${count.occupancy}`),
      this.#plot.marker(topMiddle, `zone-name ${count.occupancy}`, ...words),
    ];
  }

  /** Moves each label by the least that keeps it in the plot and off the labels before it. */
  #spreadLabels() {
    const area = this.#plot.area.getBoundingClientRect(), taken = [];
    for (const label of this.#layer.markers.querySelectorAll(".zone-name")) {
      label.style.transform = "";
      const { x, y, width, height } = label.getBoundingClientRect();
      const lefts = [x, ...taken.flatMap((box) => [box.left - width, box.right])];
      const tops = [y, ...taken.flatMap((box) => [box.bottom, box.top - height])];
      const places = lefts.flatMap((left) => tops.map((top) => within(area, left, top, width, height)));
      const shift = (place) => Math.hypot(place.x - x, place.y - y);
      places.sort((a, b) => shift(a) - shift(b));
      const place = places.find((each) => !taken.some((box) => overlap(box, each))) ?? places[0];
      label.style.transform = `translate(${place.x - x}px, ${place.y - y}px)`;
      taken.push(place);
    }
  }
}

function within(area, left, top, width, height) {
  const clamp = (value, low, high) => Math.max(Math.min(value, high), low);
  return new DOMRect(clamp(left, area.left, area.right - width), clamp(top, area.top, area.bottom - height), width, height);
}

/** By more than the rounding of two boxes that touch. */
const overlap = (a, b) =>
  Math.min(a.right - b.left, b.right - a.left, a.bottom - b.top, b.bottom - a.top) > 0.1;
