// Joins the parts: the link brings a snapshot, and each view shows its share of it.
import { mismatch } from "./address.js";
import { showCalibration } from "./calibration.js";
import { showDay } from "./day.js";
import { $ } from "./dom.js";
import { Draft } from "./draft.js";
import { Drawing } from "./drawing.js";
import { History } from "./history.js";
import { showImages } from "./images.js";
import { Link } from "./link.js";
import { showPeople } from "./people.js";
import { placer, plot, showPlan } from "./plan.js";
import { Player } from "./player.js";
import { chosenEndpoint, showSensors } from "./sensors.js";
import { showCondition, showFigures, showLosses, showOffer, showOrigin } from "./status.js";
import { connectControls, showPlayer, showTimeline } from "./timeline.js";
import { visits } from "./visits.js";
import { showWaterfall } from "./waterfall.js";
import { isCurrent } from "./words.js";

const received = new History();
const player = new Player(() => {
  showPlayback();
  link.nudge();
});
const drawing = new Drawing(plot, () => showPictures());
/** One for each sensor, so that a look at another loses no work. */
const drafts = new Map();
const wish = () => ({ endpoint: chosenEndpoint(), ...player.wish });
let snapshot = {}, history = received, draft = draftOf(snapshot);

function draftOf({ endpoint = "" }) {
  if (!drafts.has(endpoint)) drafts.set(endpoint, new Draft(endpoint, () => showPictures()));
  return drafts.get(endpoint);
}

function showPlayback() {
  if (!player.take) return;
  showPlayer(player);
  if (snapshot.level !== "replay") return;
  showCondition({ ...snapshot, reason: snapshot.reason || player.trouble }, player.playing ? "Playing" : "Paused");
}

function showPictures() {
  const { frame } = snapshot, paths = history.paths(), placeOf = placer(snapshot, draft);
  const current = isCurrent(snapshot.level), occupancy = history.occupancy(current);
  const rangeOnly = Boolean(frame?.flags.includes("range_only"));
  document.body.classList.toggle("range-only", rangeOnly);
  document.body.classList.toggle("no-images", !frame && Boolean(history.latest("people")));
  $("ranges-note").hidden = !rangeOnly;
  showImages(frame);
  showPlan(history, paths, occupancy.zones, { plan: draft.plan, poses: snapshot.poses, reach_m: snapshot.reach_m, placeOf, drawing });
  drawing.show(draft);
  showWaterfall(history);
  showPeople(history, paths, occupancy, current, placeOf);
}

function showSurroundings() {
  if (snapshot.level !== "replay" || !snapshot.take) showCondition(snapshot);
  showOffer(snapshot);
  showLosses(snapshot);
  showOrigin(snapshot);
  showSensors(snapshot, () => link.nudge());
  showCalibration(snapshot);
  showFigures(snapshot);
  showDay(snapshot);
  $("draw").hidden = Boolean(snapshot.poses) && !drawing.isOpen;  // a merged room is drawn at each sensor
}

function onSnapshot(latest, answeredWish) {
  const hasMoments = received.update(latest), reason = mismatch(latest), last = snapshot;
  snapshot = reason ? { level: "missing", reason, offer: latest.title } : latest;
  history = reason ? new History() : received;
  player.update(snapshot, answeredWish === JSON.stringify(wish()));
  showSurroundings();
  showTimeline(snapshot);
  showPlayback();
  // Every new frame brings a moment. With no news the pictures are left alone, text and all.
  draft = draftOf(snapshot);
  const isRedrawn = draft.follow(snapshot) || snapshot.endpoint !== last.endpoint;
  visits.follow(snapshot, history);
  if (hasMoments || isRedrawn || snapshot.level !== last.level) showPictures();
}

/** The last picture stays, dimmed. Whatever else the viewer said may no longer hold. */
function onLoss(reason) {
  const sensors = snapshot.sensors?.map((sensor) => ({ ...sensor, level: "offline" }));
  snapshot = { ...snapshot, level: "offline", reason, sensors, faults: [], figures: {}, calibration: null, offer: null };
  player.block();
  draft.follow(snapshot);
  showSurroundings();
  showPictures();
}

const link = new Link({ wish, onSnapshot, onLoss });
addEventListener("beforeunload", (event) => [...drafts.values()].some((each) => each.isUnsaved) && event.preventDefault());
connectControls(player);
showPictures();
