// Points and outlines on the plan. A point is [x, z] in metres.

const radians = (deg) => (deg * Math.PI) / 180;

/** Where a point in the sensor's axes is on the plan, as `SensorPose.place_of` has it. */
export function onPlan({ place_m, heading_deg, tilt_deg }, [x, y, z]) {
  const ahead = z * Math.cos(radians(tilt_deg)) - y * Math.sin(radians(tilt_deg));
  const cos = Math.cos(radians(heading_deg)), sin = Math.sin(radians(heading_deg));
  return [place_m[0] + x * cos + ahead * sin, place_m[1] - x * sin + ahead * cos];
}

/** The point at this range from the sensor, and `deg` to the right of its heading. */
export const towards = ({ place_m, heading_deg }, range_m, deg = 0) =>
  [Math.sin, Math.cos].map((part, axis) => place_m[axis] + range_m * part(radians(heading_deg + deg)));

export function bounds(points) {
  let left = Infinity, right = -Infinity, near = Infinity, far = -Infinity;
  for (const [x, z] of points) {
    [left, right, near, far] = [Math.min(left, x), Math.max(right, x), Math.min(near, z), Math.max(far, z)];
  }
  return { left, right, near, far, middle: [(left + right) / 2, (near + far) / 2], size: (right - left) * (far - near) };
}

export const sides = (outline) => outline.map((corner, i) => [corner, outline[(i + 1) % outline.length]]);

export const rectangle = ([x0, z0], [x1, z1]) => [[x0, z0], [x1, z0], [x1, z1], [x0, z1]];

export const isRectangle = (outline) =>
  outline.length === 4 && sides(outline).every(([a, b]) => a[0] === b[0] || a[1] === b[1]);

/** A ray from a point inside crosses an odd number of sides. */
export function contains(outline, [x, z]) {
  const isCrossed = ([[x0, z0], [x1, z1]]) => z0 > z !== z1 > z && x < x0 + ((z - z0) * (x1 - x0)) / (z1 - z0);
  return sides(outline).filter(isCrossed).length % 2 === 1;
}

/** To the centimetre, so that sums stay as short as they would be typed. */
export const moved = (point, by) => point.map((metres, axis) => Math.round(100 * (metres + by[axis])) / 100);
