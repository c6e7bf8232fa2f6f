// A take's timeline and its controls, for mouse, touch and keyboard.
import { $, element, fill, write } from "./dom.js";
import { elapsed, recordedTime } from "./words.js";

const JUMP_S = 10;

export function connectControls(player) {
  const toArrival = () => player.arrival_s !== undefined && player.seek(player.arrival_s);
  const shiftSpeed = (by) => {
    const menu = $("speed");
    menu.selectedIndex = Math.min(Math.max(menu.selectedIndex + by, 0), menu.length - 1);
    menu.onchange();
  };
  $("play").onclick = () => player.toggle();
  $("back").onclick = () => player.step(-1);
  $("forward").onclick = () => player.step(1);
  $("arrival").onclick = toArrival;
  $("speed").onchange = () => (player.speed = Number($("speed").value));
  $("speed").onchange();  // a browser may restore the menu after a reload

  const track = $("track");
  track.onpointerdown = (event) => {
    if (event.button !== 0) return;
    track.setPointerCapture(event.pointerId);
    player.seek(timeUnder(event, player.take));
  };
  track.onpointermove = (event) => {
    if (track.hasPointerCapture(event.pointerId)) player.seek(timeUnder(event, player.take));
    track.title = elapsed(timeUnder(event, player.take));
  };

  const keys = new Map(Object.entries({
    " ": () => player.toggle(),
    ArrowLeft: ({ shiftKey }) => (shiftKey ? player.jump(-JUMP_S) : player.step(-1)),
    ArrowRight: ({ shiftKey }) => (shiftKey ? player.jump(JUMP_S) : player.step(1)),
    Home: () => player.seek(0),
    End: () => player.seek(Infinity),
    "-": () => shiftSpeed(-1),
    "+": () => shiftSpeed(1),
    "=": () => shiftSpeed(1),
    n: toArrival,
    N: toArrival,
  }));
  addEventListener("keydown", (event) => {
    const presses = event.key === " " && event.target.matches("button, select, summary");
    const isTheBrowsers = presses || event.target.closest("#drawing, #plan") || event.ctrlKey || event.altKey || event.metaKey;
    if (!player.take || isTheBrowsers || !keys.has(event.key)) return;
    event.preventDefault();
    keys.get(event.key)(event);
  });
}

function timeUnder({ clientX }, { duration_s }) {
  const { left, width } = $("track").getBoundingClientRect();
  return duration_s * Math.min(Math.max((clientX - left) / width, 0), 1);
}

/** What changes with the snapshot. */
export function showTimeline({ take, frame }) {
  $("timeline").hidden = !take;
  if (!take) return;
  const { marks, at_s, processed_s, duration_s, finished } = take;
  fill($("marks"), [marks, duration_s], () =>
    Object.entries(marks).flatMap(([kind, spans]) => spans.map((span) => mark(span, duration_s, kind))),
  );
  $("unprocessed").style.left = percent(duration_s ? processed_s : 1, duration_s || 1);
  $("progress").hidden = finished;
  write($("progress"), `Processed ${Math.floor((100 * processed_s) / (duration_s || 1))} %`);
  write($("elapsed"), elapsed(at_s));
  write($("duration"), elapsed(duration_s));
  write($("frame-number"), frame.seq);
  write($("frame-time"), recordedTime(frame.time_ms));
}

/** What changes with the player. */
export function showPlayer({ take, at_s, playing, arrival_s }) {
  Object.assign($("track"), { ariaValueMax: take.duration_s, ariaValueNow: at_s, ariaValueText: elapsed(at_s) });
  $("playhead").style.left = percent(Math.min(at_s, take.duration_s), take.duration_s);
  $("timeline").classList.toggle("playing", playing);
  $("play").setAttribute("aria-label", playing ? "Pause" : "Play");
  $("arrival").disabled = arrival_s === undefined;
}

const percent = (time_s, duration_s) => `${(100 * time_s) / (duration_s || 1)}%`;

function mark([start_s, end_s], duration_s, kind) {
  const made = element("i", kind);
  Object.assign(made.style, { left: percent(start_s, duration_s), width: percent(end_s - start_s, duration_s) });
  return made;
}
