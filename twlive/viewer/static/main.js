// Joins the parts: the link brings a snapshot, and each view shows its share of it.
import { showCalibration } from "./calibration.js";
import { $ } from "./dom.js";
import { History } from "./history.js";
import { showImages } from "./images.js";
import { Link } from "./link.js";
import { showPeople } from "./people.js";
import { showPlan } from "./plan.js";
import { Player } from "./player.js";
import { chosenEndpoint, showSensors } from "./sensors.js";
import { showCondition, showFigures, showOrigin } from "./status.js";
import { connectControls, showPlayer, showTimeline } from "./timeline.js";
import { showWaterfall } from "./waterfall.js";

const history = new History();
const player = new Player(() => {
  showPlayback();
  link.nudge();
});
const wish = () => ({ endpoint: chosenEndpoint(), ...player.wish });
let snapshot = {};

function showPlayback() {
  if (!player.take) return;
  showPlayer(player);
  if (snapshot.level === "replay") showCondition(snapshot, player.playing ? "Playing" : "Paused");
}

function showPictures() {
  const { frame, room } = snapshot, paths = history.paths();
  const rangeOnly = Boolean(frame?.flags.includes("range_only"));
  document.body.classList.toggle("range-only", rangeOnly);
  $("ranges-note").hidden = !rangeOnly;
  showImages(frame);
  showPlan(history, paths, room);
  showWaterfall(history);
  showPeople(history, paths, Boolean(frame));
}

function onSnapshot(latest, answeredWish) {
  // Every new frame brings a moment. Without one the pictures are left alone, text and all.
  const isNews = history.update(latest) || JSON.stringify(latest.room) !== JSON.stringify(snapshot.room);
  snapshot = latest;
  player.update(snapshot, answeredWish === JSON.stringify(wish()));
  if (snapshot.level !== "replay" || !snapshot.take) showCondition(snapshot);
  showOrigin(snapshot);
  showSensors(snapshot, () => link.nudge());
  showCalibration(snapshot);
  showFigures(snapshot);
  showTimeline(snapshot);
  showPlayback();
  if (isNews) showPictures();
}

/** The last picture stays, dimmed. Whatever else the viewer said may no longer hold. */
function onLoss(reason) {
  const sensors = snapshot.sensors?.map((sensor) => ({ ...sensor, level: "offline" }));
  snapshot = { ...snapshot, level: "offline", reason, sensors, faults: [], figures: {}, calibration: null };
  player.block();
  showCondition(snapshot);
  showOrigin(snapshot);
  showSensors(snapshot, () => link.nudge());
  showCalibration(snapshot);
  showFigures(snapshot);
}

const link = new Link({ wish, onSnapshot, onLoss });
connectControls(player);
showPictures();
