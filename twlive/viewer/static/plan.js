// The room from above: its axes, and over the room's layer, people, their trails and other things.
import { dye } from "./colours.js";
import { $ } from "./dom.js";
import { unbroken } from "./history.js";
import { Plot, ticks } from "./plot.js";
import { RoomLayer } from "./room.js";
import { signed } from "./words.js";

const MIN_SIDE_M = 4, MAX_SIDE_M = 24, MARGIN_M = 0.3;
const TRAIL_S = 6, TRAIL_PIECES = 6;
/** An echo this near to a person is theirs: an arm, a leg or the chair. */
const BODY_RADIUS_M = 0.5;
/** An object stays for this long after its last echo, so that a faint one does not flicker. */
const OBJECT_HOLD_S = 1;
/** A person who has been unseen for longer is drawn as a prediction. Breathing takes time to see. */
const UNSEEN_S = { moving: 0.5, still: 5 };
const ARC_DEG = ticks(-60, 60, 4);

const plot = new Plot($("plan"), "x, to the right (m)", "z, ahead (m)");
const roomLayer = new RoomLayer(plot), movingLayer = plot.layer();

export const isPlaced = ({ x_m, z_m }) => x_m !== null && z_m !== null;

export function showPlan(history, paths, room, counts) {
  const { walls = [], zones = [] } = room ?? {};
  const people = history.latest("people") ?? [];
  const placed = people.filter(isPlaced), unplaced = people.filter((track) => !isPlaced(track));
  fitAxes([...walls.flat(), ...zones.flatMap((zone) => zone.outline), ...placesSeen(history)]);
  roomLayer.show({ walls, zones }, counts);
  movingLayer.draw([
    ...objectPlaces(history).map((place) => plot.marker(place, "mark object")),
    ...placed.flatMap(({ id }) => trailLines(paths.get(id), history.now_s)),
    ...unplaced.flatMap(arcNodes),
    ...placed.map((track) => personMarker(track, [track.x_m, track.z_m])),
  ]);
  $("key-wall").hidden = !walls.length;
  $("key-zone").hidden = !zones.length;
  $("key-arc").hidden = !unplaced.length;
}

/** The recent echoes that are not a person's, nor an older echo of the same object. */
function objectPlaces(history) {
  const since_s = history.now_s - OBJECT_HOLD_S;
  const recent = (part) => {
    const moments = history.with(part);
    return moments.filter((moment) => moment.t_s > since_s || moment === moments.at(-1)).flatMap((moment) => moment[part]);
  };
  const bodies = recent("people").filter(isPlaced).map(({ x_m, z_m }) => [x_m, z_m]), objects = [];
  for (const [x, z] of recent("echoes").reverse()) {
    const isApart = ([other_x, other_z]) => Math.hypot(x - other_x, z - other_z) > BODY_RADIUS_M;
    if (bodies.every(isApart) && objects.every(isApart)) objects.push([x, z]);
  }
  return objects;
}

/** All of the history counts, because a plan that changes size with every step is hard to read. */
function placesSeen(history) {
  const people = history.with("people").flatMap((moment) => moment.people);
  return [
    ...history.with("echoes").flatMap((moment) => moment.echoes),
    ...people.map((track) => (isPlaced(track) ? [track.x_m, track.z_m] : [0, track.range_m])),
  ];
}

/** A square of whole metres that holds `places` and the sensor, and is centred on it if it can be. */
function fitAxes(places) {
  let left = 0, right = 0, near = 0, far = 0;
  for (const [x, z] of places) {
    [left, right] = [Math.min(left, x), Math.max(right, x)];
    [near, far] = [Math.min(near, z), Math.max(far, z)];
  }
  const needed = Math.ceil(Math.max(right - left, far - near) + 2 * MARGIN_M);
  const side = Math.min(Math.max(needed, MIN_SIDE_M), MAX_SIDE_M), step = Math.ceil(side / 7);
  const inHalves = (metres) => Math.round(2 * metres) / 2;
  const low = inHalves(Math.min(Math.max(-side / 2, right + MARGIN_M - side), left - MARGIN_M));
  const axis = (from, label) => ({ low: from, high: from + side, ticks: ticks(from, from + side, step), label });
  plot.setAxes(axis(Math.max(low, -side), signed), axis(Math.max(near, -side / 2) - MARGIN_M, String));
}

/** In a few pieces, each fainter than the one after it. */
function trailLines(path, now_s) {
  const recent = path.filter((track) => isPlaced(track) && track.t_s >= now_s - TRAIL_S);
  const length = Math.max(Math.ceil((recent.length - 1) / TRAIL_PIECES), 1), lines = [];
  for (const run of unbroken(recent)) {
    for (let first = 0; first < run.length - 1; first += length) {
      const piece = run.slice(first, first + length + 1);
      const line = plot.line(piece.map(({ x_m, z_m }) => [x_m, z_m]), "trail");
      line.style.opacity = 0.9 - (0.8 * (now_s - piece.at(-1).t_s)) / TRAIL_S;
      lines.push(dye(line, piece[0].id));
    }
  }
  return lines;
}

function arcNodes(track) {
  const along = (deg) => [Math.sin, Math.cos].map((f) => track.range_m * f((deg * Math.PI) / 180));
  const number = personMarker(track, along(0));
  number.classList.add("unplaced");
  return [dye(plot.line(ARC_DEG.map(along), "arc"), track.id), number];
}

function personMarker({ id, activity, unseen_s }, place) {
  const doubt = unseen_s > UNSEEN_S[activity] ? "unseen" : "";
  return dye(plot.marker(place, `mark person ${doubt}`, id), id);
}
