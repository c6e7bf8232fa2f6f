// The layer of the plan that stays put: the reach, the walls, the areas with their labels, and the sensors.
import { element } from "./dom.js";
import { bounds, rectangle, sides } from "./geometry.js";
import { polyline } from "./plot.js";
import { zoneCount } from "./words.js";

export class RoomLayer {
  #plot; #layer; #shown;

  constructor(plot) {
    this.#plot = plot;
    this.#layer = plot.layer();
    new ResizeObserver(() => this.#spreadLabels()).observe(plot.area);
  }

  /** `counts` are the pipeline's zones. It draws only what is new, since labels must be measured. */
  show(plan, poses, counts, reach_m) {
    const plot = this.#plot, shown = JSON.stringify([plan, poses, counts, reach_m, plot.at(0, 0), plot.at(1, 1)]);
    if (shown === this.#shown) return;
    this.#shown = shown;
    this.#layer.draw([
      ...(reach_m ? [this.#shadeBeyond(reach_m)] : []),
      ...plan.exclude.flatMap((area) => this.#areaNodes(area, "excluded")),
      ...plan.zones.flatMap((zone) => this.#zoneNodes(zone, counts.find(({ name }) => name === zone.name))),
      ...sides(plan.walls_m).map((wall) => plot.line(wall, "wall")),
      ...poses.flatMap((pose) => this.#sensorMarkers(pose)),
    ]);
    this.#spreadLabels();
  }

  /** The whole plot, with the reach as a hole in it. */
  #shadeBeyond(reach_m) {
    const closed = (points) => [...points, ...points.slice(0, 1)], hole = reach_m.map((point) => this.#plot.at(...point));
    return polyline([...closed(rectangle([0, 0], [100, 100])), ...closed(hole)], "beyond");
  }

  /** Those of a merged room have names. */
  #sensorMarkers({ place_m, heading_deg, name, lost }) {
    const state = lost ? "lost" : "", marker = this.#plot.marker(place_m, `mark sensor ${state}`);
    marker.style.rotate = `${heading_deg}deg`;
    const label = [element("span", "", name), ...(lost ? [element("b", "", "lost")] : [])];
    return name ? [marker, this.#plot.marker(place_m, `zone-name sensor-name ${state}`, ...label)] : [marker];
  }

  #zoneNodes(zone, count = { occupancy: "unknown" }) {
    return this.#areaNodes(zone, count.occupancy, element("b", "", zoneCount(count)));
  }

  #areaNodes({ name, outline_m }, state, ...count) {
    if (!outline_m.length) return [];
    const { middle, far } = bounds(outline_m);
    return [
      this.#plot.line([...outline_m, outline_m[0]], `zone ${state}`),
      this.#plot.marker([middle[0], far], `zone-name ${state}`, element("span", "", name), ...count),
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
