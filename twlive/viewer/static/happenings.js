// A history's events and spans in words, as a list that a finger or the keys can choose from.
import { $, element, fill, write } from "./dom.js";
import { clock, length } from "./words.js";

const EVENTS = {
  arrival: (zone) => `Arrived in ${zone}`,
  exit: (zone) => `Left ${zone}`,
  on_floor: (zone) => `Seen on the floor in ${zone}`,
};
const ARROWS = { ArrowUp: "previousElementSibling", ArrowDown: "nextElementSibling" };

const when = (time_ns) => clock(time_ns / 1e6, "day", "second");

/** A span is drawn as far as it lies in the day, but its words give its true ends. */
export function ofSpan({ zone, occupancy, start_ns, end_ns, began_ns, ended_ns }) {
  const what = `${zone ?? "The room"}: ${occupancy}`, lasted = began_ns && ended_ns ? `, for ${length((ended_ns - began_ns) / 1e9)}` : "";
  const from = began_ns ? `From ${when(began_ns)}` : `From before ${when(start_ns)}`;
  const times = `${from} to ${ended_ns ? when(ended_ns) : `${when(end_ns)} at least`}`;
  return { key: `${what} ${start_ns}`, zones: [zone], kind: occupancy, what: what + lasted, times, ends_ms: [start_ns / 1e6, end_ns / 1e6] };
}

function ofEvent({ kind, zone, id, time_ns, clip }) {
  const what = EVENTS[kind]?.(zone ?? "the room") ?? kind;
  return { key: `${what} ${id} ${time_ns}`, zones: [zone], kind, what, times: when(time_ns), clip, ends_ms: [time_ns / 1e6, time_ns / 1e6] };
}

function ofFloor({ zones, person, start_ns, end_ns }) {
  const what = `On the floor for ${length((end_ns - start_ns) / 1e9)}`, times = `From ${when(start_ns)} to ${when(end_ns)}`;
  return { key: `floor ${person} ${start_ns}`, zones: [null, ...zones], kind: "on_floor", what, times, ends_ms: [start_ns / 1e6, end_ns / 1e6] };
}

export const onFloor = ({ postures }) => postures.filter(({ posture }) => posture === "on_floor").map(ofFloor);

/** The newest first. What was not watched is listed once, for the room. */
export function happenings(history) {
  const spans = history.spans.filter(({ zone, occupancy }) => occupancy === "occupied" || (zone === null && occupancy === "unknown"));
  const all = [...history.events.map(ofEvent).reverse(), ...onFloor(history), ...spans.map(ofSpan)];
  return all.sort((a, b) => b.ends_ms[0] - a.ends_ms[0]);
}

/** `onChoice` gets the key of the one that is chosen. */
export function showList(items, chosen, onChoice) {
  const list = $("happenings"), focus = document.activeElement?.dataset.key;
  // The buttons stay while only their words change, so that a press is never lost.
  fill(list, items.map(({ key }) => key), () =>
    items.map(({ key, kind, clip }) => {
      const button = element("button", kind, element("b"), " ", element("small"));
      if (clip) button.append(" ", element("small", "", `Clip: ${clip}`));
      [button.dataset.key, button.onclick] = [key, () => onChoice(key)];
      return button;
    }),
  );
  items.forEach(({ key, what, times }, i) => {
    const button = list.children[i];
    [what, times].forEach((words, j) => write(button.children[j], words));
    button.ariaPressed = key === chosen;
    if (key === focus) button.focus({ preventScroll: true });
  });
}

$("happenings").onkeydown = (event) => {
  if (!(event.key in ARROWS)) return;
  event.preventDefault();
  event.target[ARROWS[event.key]]?.focus();
};
