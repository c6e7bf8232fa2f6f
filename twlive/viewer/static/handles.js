// What can be taken hold of in a part of the room. A pointer and the keys move the same handles.
// A part is `{kind, index}`, of the kind "sensor", "walls", "zones" or "exclude".
import { bounds, isRectangle, moved, sides, towards } from "./geometry.js";

const AIM_M = 1, TURN_DEG = 5, MAX_CORNERS = 32;

export const outlineOf = (plan, { kind, index }) => (kind === "walls" ? plan.walls_m : plan[kind][index]?.outline_m);

export function setOutline(plan, { kind, index }, outline) {
  if (kind === "walls") plan.walls_m = outline;
  else plan[kind][index].outline_m = outline;
}

/**
 * Each has a `key`, a `label`, the point that it is `at`, and `shift(by)`, which changes `plan`.
 * A shift counts from how the part was when its handles were made. The first moves the whole part.
 */
export const handlesOf = (plan, part) => (part.kind === "sensor" ? sensorHandles(plan.sensor) : outlineHandles(plan, part));

function sensorHandles(sensor) {
  const { place_m, heading_deg } = sensor, aim = towards(sensor, AIM_M);
  const turn = (deg) => (sensor.heading_deg = ((TURN_DEG * Math.round(deg / TURN_DEG) + 540) % 360) - 180);
  const bearing = ([x, z]) => (Math.atan2(x - place_m[0], z - place_m[1]) * 180) / Math.PI;
  return [
    { key: "whole", label: "Move the sensor", at: place_m, shift: (by) => (sensor.place_m = moved(place_m, by)) },
    {
      key: "aim", label: "Turn the sensor", at: aim,
      shift: (by) => turn(bearing(moved(aim, by))),
      step: ([right, up]) => turn(heading_deg + TURN_DEG * Math.sign(right + up)),
    },
  ];
}

function outlineHandles(plan, part) {
  const outline = outlineOf(plan, part), set = (changed) => setOutline(plan, part, changed);
  const whole = {
    key: "whole", label: "Move it", at: bounds(outline).middle,
    shift: (by) => set(outline.map((corner) => moved(corner, by))),
  };
  const corners = outline.map((corner, i) => ({
    key: `corner ${i}`, label: `Corner ${i + 1}`, at: corner,
    shift(by) {
      // A rectangle stays one: the sides that meet at this corner go with it.
      const to = moved(corner, by), follows = (other, j, axis) => j === i || (isRectangle(outline) && other[axis] === corner[axis]);
      set(outline.map((other, j) => other.map((metres, axis) => (follows(other, j, axis) ? to[axis] : metres))));
    },
    remove: outline.length > 3 ? () => set(outline.toSpliced(i, 1)) : undefined,
  }));
  const middles = sides(outline).map((side, i) => ({
    key: `side ${i}`, label: `Add a corner after corner ${i + 1}`, at: bounds(side).middle, becomes: `corner ${i + 1}`,
    shift: (by) => set(outline.toSpliced(i + 1, 0, moved(bounds(side).middle, by))),
  }));
  return [whole, ...corners, ...(outline.length < MAX_CORNERS ? middles : [])];
}
