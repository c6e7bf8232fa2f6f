// The room from above: its axes, and over the room's layer, people, their trails and other things.
import { dye } from "./colours.js";
import { $ } from "./dom.js";
import { bounds, onPlan, towards } from "./geometry.js";
import { unbroken } from "./history.js";
import { Plot, ticks } from "./plot.js";
import { RoomLayer } from "./room.js";
import { visits } from "./visits.js";
import { signed } from "./words.js";

const MIN_SIDE_M = 4, MARGIN_M = 0.3, MAX_REACH_M = 100;
const MIN_DRAWING_SIDE_M = 6, DRAWING_MARGIN_M = 0.7;
const TRAIL_S = 6, TRAIL_PIECES = 6;
/** An echo this near to a person is theirs: an arm, a leg or the chair. */
const BODY_RADIUS_M = 0.5;
/** An object stays for this long after its last echo, so that a faint one does not flicker. */
const OBJECT_HOLD_S = 1;
/** A person who has been unseen for longer is drawn as a prediction. Breathing takes time to see. */
const UNSEEN_S = { moving: 0.5, still: 5 };
const ARC_DEG = ticks(-60, 60, 4);

export const plot = new Plot($("plan"), "x (m)", "z (m)");
const roomLayer = new RoomLayer(plot), movingLayer = plot.layer();
/** The square on show. */
let view = null;

/**
 * Gives a track's place on the plan, or null. It goes by the sensor's pose on the page, so that
 * people move with a sensor that is being placed. A merged room has no one sensor.
 */
export const placer = ({ poses }, draft) => ({ x_m, y_m, z_m, plan_m }) =>
  poses || x_m === null ? plan_m : onPlan(draft.plan.sensor, [x_m, y_m, z_m]);

export function showPlan(history, paths, counts, { plan, poses, reach_m, placeOf, drawing }) {
  const people = history.latest("people") ?? [], sensors = poses ?? [plan.sensor];
  const placed = people.filter(placeOf), unplaced = people.filter((track) => !placeOf(track));
  const echoAt = (echo) => onPlan(plan.sensor, echo);
  const ahead = (range_m, deg = 0) => towards(plan.sensor, range_m, deg);
  // All of the history counts, because a plan that changes size with every step is hard to read.
  const seen = () => [
    ...history.with("echoes").flatMap((moment) => moment.echoes).map(echoAt),
    ...history.with("people").flatMap((moment) => moment.people).map((track) => placeOf(track) ?? ahead(track.range_m)),
  ];
  const areas = [...plan.zones, ...plan.exclude].flatMap((area) => area.outline_m);
  const drawn = [...sensors.map((pose) => pose.place_m), ...plan.walls_m, ...areas];
  if (!drawing.isOpen) view = fitted([...drawn, ...seen()], plan.sensor.place_m, MARGIN_M, MIN_SIDE_M);
  else if (!view?.isForDrawing || (!drawing.isDragging && !drawn.every(isWellInView))) {
    view = { ...fitted([...drawn, ...seen()], plan.sensor.place_m, DRAWING_MARGIN_M, MIN_DRAWING_SIDE_M), isForDrawing: true };
  }
  const axis = (low, label) => ({ low, high: low + view.side, ticks: ticks(low, low + view.side, Math.ceil(view.side / 8)), label });
  plot.setAxes(axis(view.left, signed), axis(view.near, String));

  visits.paint(plot, drawing.isOpen && plan.sensor);
  roomLayer.show(plan, sensors, counts, reach_m);
  movingLayer.draw([
    ...objectPlaces(history, placeOf, echoAt).map((place) => plot.marker(place, "mark object")),
    ...placed.flatMap(({ id }) => trailLines(paths.get(id), history.now_s, placeOf)),
    ...unplaced.flatMap((track) => arcNodes(track, (deg) => ahead(track.range_m, deg))),
    ...placed.map((track) => personMarker(track, placeOf(track))),
  ]);
  $("key-wall").hidden = !plan.walls_m.length;
  $("key-zone").hidden = !plan.zones.length;
  $("key-excluded").hidden = !plan.exclude.length;
  $("key-beyond").hidden = !reach_m;
  $("key-visits").hidden = !drawing.isOpen;
  $("key-arc").hidden = !unplaced.length;
}

/** The recent echoes that are not a person's, nor an older echo of the same object. */
function objectPlaces(history, placeOf, echoAt) {
  const since_s = history.now_s - OBJECT_HOLD_S;
  const recent = (part) => {
    const moments = history.with(part);
    return moments.filter((moment) => moment.t_s > since_s || moment === moments.at(-1)).flatMap((moment) => moment[part]);
  };
  const bodies = recent("people").map(placeOf).filter(Boolean), objects = [];
  for (const [x, z] of recent("echoes").map(echoAt).reverse()) {
    const isApart = ([other_x, other_z]) => Math.hypot(x - other_x, z - other_z) > BODY_RADIUS_M;
    if (bodies.every(isApart) && objects.every(isApart)) objects.push([x, z]);
  }
  return objects;
}

/** A square of whole metres round the sensor and `places`, but for any that are absurdly far. */
function fitted(places, sensor_m, margin_m, leastSide_m) {
  const isNear = (place) => Math.hypot(place[0] - sensor_m[0], place[1] - sensor_m[1]) < MAX_REACH_M;
  const { left, right, near, far, middle } = bounds([sensor_m, ...places.filter(isNear)]);
  const side = Math.max(Math.ceil(Math.max(right - left, far - near) + 2 * margin_m), leastSide_m);
  // It is centred on the sensor across, if it can be, and has the spare room ahead of it.
  const centred = Math.min(Math.max(sensor_m[0] - side / 2, right + margin_m - side), left - margin_m);
  const isAtTheTop = sensor_m[1] > middle[1];
  return { side, left: Math.round(2 * centred) / 2, near: isAtTheTop ? far + margin_m - side : near - margin_m };
}

/** While drawing, the view holds still until something is put at its edge. */
const isWellInView = ([x, z]) => [x - view.left, z - view.near].every((at) => at > MARGIN_M && at < view.side - MARGIN_M);

/** In a few pieces, each fainter than the one after it. */
function trailLines(path, now_s, placeOf) {
  const recent = path.filter((track) => track.t_s >= now_s - TRAIL_S && placeOf(track));
  const length = Math.max(Math.ceil((recent.length - 1) / TRAIL_PIECES), 1), lines = [];
  for (const run of unbroken(recent)) {
    for (let first = 0; first < run.length - 1; first += length) {
      const piece = run.slice(first, first + length + 1);
      const line = plot.line(piece.map(placeOf), "trail");
      line.style.opacity = 0.9 - (0.8 * (now_s - piece.at(-1).t_s)) / TRAIL_S;
      lines.push(dye(line, piece[0].id));
    }
  }
  return lines;
}

function arcNodes(track, along) {
  const number = personMarker(track, along(0));
  number.classList.add("unplaced");
  return [dye(plot.line(ARC_DEG.map(along), "arc"), track.id), number];
}

function personMarker({ id, activity, unseen_s }, place) {
  const doubt = unseen_s > UNSEEN_S[activity] ? "unseen" : "";
  return dye(plot.marker(place, `mark person ${doubt}`, id), id);
}
