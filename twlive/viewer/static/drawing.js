// Drawing the room: the panel of tools, and what a pointer or a key does on the plan.
import { $, element, fill, prose, write } from "./dom.js";
import { bounds, contains, moved, rectangle, towards } from "./geometry.js";
import { handlesOf, outlineOf, setOutline } from "./handles.js";

const SENSOR = { kind: "sensor" }, GRID_M = 0.05, KEY_STEP_M = 0.1, LONG_KEY_STEP_M = 0.5;
/** A pointer that moves less has tapped. One that comes this near to a handle has taken it. */
const TAP_PX = 6, REACH_PX = 22, INNER_REACH_PX = 9, DOUBLE_TAP_MS = 400;
/** The side of what is put down with a tap or a key. */
const SIDES_M = { walls: 4, zones: 1, exclude: 0.8 };
const NAMES = { zones: "zone", exclude: "excluded" };
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
const HINTS = {
  tool: "Drag across the plan, or tap where it should go.",
  sensor: "Drag the sensor to its place, and its dot to where it points. Arrow keys move a handle too.",
  area: "Drag it, or a corner. A dot on a side makes a new corner, and a double tap takes one away.",
};

const snapped = (point) => moved(point.map((metres) => GRID_M * Math.round(metres / GRID_M)), [0, 0]);
const isSame = (one, other) => one.kind === other.kind && one.index === other.index;

export class Drawing {
  isOpen = false;
  #plot; #draft; #layer; #onChange; #shown;
  #part = SENSOR;
  /** The kind of part that the next drag draws, if any. */
  #tool = null;
  #drag = null; #lastTap = null;
  /** The plan that was last copied, as JSON. */
  #copied;
  /** The key of the handle that is to have the focus once it is drawn. */
  #focus = null;

  constructor(plot, onChange) {
    [this.#plot, this.#onChange, this.#layer] = [plot, onChange, plot.layer()];
    this.#layer.markers.id = "handles";
    this.#connectPanel();
    this.#connectPlan(plot.area);
  }

  get isDragging() {
    return this.#drag !== null;
  }

  get #plan() {
    return this.#draft.plan;
  }

  /** The parts that there are, with their names. */
  get #parts() {
    const areas = (kind) => this.#plan[kind].map(({ name }, index) => ({ kind, index, name }));
    const walls = this.#plan.walls_m.length ? [{ kind: "walls", name: "Walls" }] : [];
    return [{ ...SENSOR, name: "Sensor" }, ...walls, ...areas("zones"), ...areas("exclude")];
  }

  show(draft) {
    this.#draft = draft;
    if (!this.#parts.some((part) => isSame(part, this.#part))) this.#part = SENSOR;
    const { plan, outcome, canUndo } = this.#draft, view = [this.#plot.at(0, 0), this.#plot.at(1, 1)];
    const shown = JSON.stringify([this.isOpen, plan, outcome, canUndo, this.#part, this.#tool, this.#focus, view]);
    if (shown === this.#shown) return;
    this.#shown = shown;
    document.body.classList.toggle("drawing", this.isOpen);
    $("drawing").hidden = !this.isOpen;
    write($("draw"), this.isOpen ? "Done" : "Draw");
    this.#showPanel();
    this.#showHandles();
  }

  #showPanel() {
    const { plan, outcome, canUndo } = this.#draft, { kind, index } = this.#part, parts = this.#parts;
    for (const button of $("tools").children) button.ariaPressed = button.dataset.kind === this.#tool;
    $("tools").firstElementChild.disabled = plan.walls_m.length > 0;
    write($("hint"), HINTS[this.#tool ? "tool" : kind === "sensor" ? "sensor" : "area"]);
    fill($("parts"), parts, () => parts.map((part) => this.#partButton(part)));
    parts.forEach((part, i) => ($("parts").children[i].ariaPressed = isSame(part, this.#part)));
    $("sensor-fields").hidden = kind !== "sensor";
    $("area-fields").hidden = kind === "sensor";
    $("name-field").hidden = !(kind in NAMES);
    if (kind in NAMES && document.activeElement !== $("name")) $("name").value = plan[kind][index].name;
    $("above-field").hidden = kind !== "zones";
    $("above").checked = kind === "zones" && plan.zones[index].above_floor;
    const { height_m, tilt_deg } = plan.sensor;
    [$("height").value, $("tilt").value] = [height_m ?? 1.1, tilt_deg];
    write($("height-value"), height_m === null ? "not set" : `${height_m.toFixed(2)} m`);
    write($("tilt-value"), tilt_deg ? `${Math.abs(tilt_deg)}° ${tilt_deg < 0 ? "down" : "up"}` : "level");
    const { tone, text } = outcome ?? { tone: "", text: "Each change is saved as you make it." };
    $("room").dataset.tone = tone;
    fill($("outcome"), text, prose);
    $("undo").disabled = !canUndo;
    if (this.#copied !== JSON.stringify(plan)) [$("toml").hidden, $("copied").textContent] = [true, ""];
  }

  #partButton(part) {
    const button = element("button", part.kind, part.name);
    button.onclick = ({ detail }) => this.#choose(part, detail ? null : "whole");
    return button;
  }

  #showHandles() {
    const plot = this.#plot, plan = this.#plan, focus = this.#focus ?? document.activeElement?.dataset.handle;
    this.#focus = null;
    if (!this.isOpen || this.#tool) return this.#layer.draw([]);
    const outline = this.#part.kind === "sensor" ? null : outlineOf(plan, this.#part);
    const buttons = handlesOf(plan, this.#part).map(({ key, label, at }) => {
      const button = element("button", key.split(" ")[0]), [left, top] = plot.at(...at);
      Object.assign(button.style, { left: `${left}%`, top: `${top}%` });
      [button.dataset.handle, button.ariaLabel] = [key, `${label}, at x ${at[0].toFixed(2)}, z ${at[1].toFixed(2)}`];
      return button;
    });
    const line = outline ? [...outline, outline[0]] : [plan.sensor.place_m, towards(plan.sensor, 1)];
    this.#layer.draw([plot.line(line, "chosen"), ...buttons]);
    if (focus) (buttons.find((button) => button.dataset.handle === focus) ?? buttons[0]).focus({ preventScroll: true });
  }

  #choose({ kind, index }, focus = null) {
    [this.#part, this.#tool, this.#focus] = [{ kind, index }, null, focus];
    this.#onChange();
  }

  #connectPanel() {
    $("draw").onclick = () => {
      [this.isOpen, this.#tool] = [!this.isOpen, null];
      this.#onChange();
      $("room").scrollIntoView({ block: "nearest" });
    };
    for (const button of $("tools").children) {
      button.onclick = ({ detail }) => {
        const { kind } = button.dataset;
        if (!detail) return this.#putDown(kind, this.#plot.middle, "whole");  // pressed with a key
        this.#tool = this.#tool === kind ? null : kind;
        this.#onChange();
      };
    }
    $("name").onfocus = () => $("name").select();
    // The page follows each letter. If it changed only as the field is left, that click would miss.
    $("name").oninput = () => {
      this.#plan[this.#part.kind][this.#part.index].name = $("name").value.trim();
      this.#onChange();
    };
    $("name").onchange = () => ($("name").value.trim() ? this.#draft.commit() : this.#draft.revert());
    for (const [id, key] of [["height", "height_m"], ["tilt", "tilt_deg"]]) {
      $(id).oninput = () => {
        this.#plan.sensor[key] = $(id).valueAsNumber;
        this.#onChange();
      };
      $(id).onchange = () => this.#draft.commit();
    }
    $("above").onchange = () => {
      this.#plan.zones[this.#part.index].above_floor = $("above").checked;
      this.#draft.commit();
    };
    $("delete").onclick = () => this.#delete();
    $("undo").onclick = () => this.#draft.undo();
    $("save").onclick = () => this.#draft.save();
    $("discard").onclick = () => this.#draft.discard();
    $("copy").onclick = () => this.#copy();
  }

  #connectPlan(area) {
    area.onpointerdown = (event) => this.isOpen && event.isPrimary && !event.button && this.#press(event);
    area.onpointermove = (event) => this.#drag?.id === event.pointerId && this.#pull(event);
    area.onpointerup = (event) => this.#drag?.id === event.pointerId && this.#release(event);
    area.onpointercancel = () => this.#cancel();
    addEventListener("keydown", (event) => this.isOpen && this.#key(event) && event.preventDefault());
  }

  #press(event) {
    document.activeElement?.blur();  // a name that is being typed belongs to the part chosen so far
    event.preventDefault();
    const from = this.#plot.under(event), handle = this.#tool ? null : this.#grasp(event, from);
    if (!handle && !this.#tool) return;
    this.#plot.area.setPointerCapture(event.pointerId);
    this.#drag = { id: event.pointerId, start: event, from, handle, kind: this.#tool, hasMoved: false };
    this.#focus = handle?.key;
    this.#onChange();
  }

  /** The nearest handle within reach, or else the whole of the smallest part that is there. */
  #grasp({ clientX, clientY }, point) {
    const box = this.#plot.area.getBoundingClientRect(), plan = this.#plan;
    const away_px = (at) => {
      const [left, top] = this.#plot.at(...at);
      return Math.hypot(box.x + (box.width * left) / 100 - clientX, box.y + (box.height * top) / 100 - clientY);
    };
    // Inside a small outline, the handles on its edge must leave room to move the whole.
    const isInside = this.#part.kind !== "sensor" && contains(outlineOf(plan, this.#part), point);
    const isInReach = ({ key, at }) => away_px(at) <= (isInside && key !== "whole" ? INNER_REACH_PX : REACH_PX);
    const [nearest] = handlesOf(plan, this.#part).filter(isInReach).sort((a, b) => away_px(a.at) - away_px(b.at));
    if (nearest) return nearest;
    const size = (part) => bounds(outlineOf(plan, part)).size;
    const under = this.#parts.slice(1).filter((part) => contains(outlineOf(plan, part), point)).sort((a, b) => size(a) - size(b));
    const part = away_px(plan.sensor.place_m) <= REACH_PX ? SENSOR : under[0];
    if (!part) return null;
    this.#part = { kind: part.kind, index: part.index };
    // Walls are under everything, so they move only by their handles, and never by a slip.
    return part.kind === "walls" ? { key: "whole", shift() {} } : handlesOf(plan, part)[0];
  }

  #pull(event) {
    const drag = this.#drag, to = this.#plot.under(event);
    if (!drag.hasMoved && Math.hypot(event.clientX - drag.start.clientX, event.clientY - drag.start.clientY) < TAP_PX) return;
    if (!drag.hasMoved && drag.kind) this.#add(drag.kind);
    drag.hasMoved = true;
    if (drag.kind) setOutline(this.#plan, this.#part, rectangle(snapped(drag.from), snapped(to)));
    else drag.handle.shift(snapped([to[0] - drag.from[0], to[1] - drag.from[1]]));
    this.#onChange();
  }

  #release({ timeStamp }) {
    const { kind, from, handle, hasMoved } = this.#drag, last = this.#lastTap;
    this.#drag = null;
    this.#lastTap = hasMoved ? null : { key: handle?.key, timeStamp };
    if (kind && !hasMoved) return this.#putDown(kind, from);
    if (!hasMoved && last?.key === handle.key && timeStamp - last.timeStamp < DOUBLE_TAP_MS) handle.remove?.();
    this.#draft.commit();
  }

  #cancel() {
    this.#drag = this.#tool = null;
    this.#draft.revert();
  }

  /** Says whether the key was for the drawing. */
  #key({ key, target, shiftKey, ctrlKey, metaKey }) {
    if (target === $("name") || target === $("toml")) return false;
    const handle = handlesOf(this.#plan, this.#part).find((each) => each.key === target.dataset?.handle);
    if (key === "Escape") this.#cancel();
    else if (this.#drag) return false;
    else if (key === "z" && (ctrlKey || metaKey)) this.#draft.undo();
    else if (handle && key in ARROWS) {
      (handle.step ?? handle.shift)(ARROWS[key].map((sign) => sign * (shiftKey ? LONG_KEY_STEP_M : KEY_STEP_M)));
      this.#focus = handle.becomes;
      this.#draft.commit();
    } else if (handle && (key === "Delete" || key === "Backspace")) {
      if (handle.key === "whole") this.#delete();
      else handle.remove?.();
      this.#draft.commit();
    } else return false;
    return true;
  }

  /** A new part, which has no outline yet. */
  #add(kind) {
    const areas = this.#plan[kind];
    [this.#part, this.#tool] = [{ kind, index: areas?.length }, null];
    if (kind === "walls") return;
    let number = 1;
    while (areas.some(({ name }) => name === `${NAMES[kind]} ${number}`)) number++;
    areas.push({ name: `${NAMES[kind]} ${number}`, outline_m: [], hold_s: null, above_floor: false });
  }

  #putDown(kind, middle, focus = null) {
    const corner = (sign) => snapped(middle.map((metres) => metres + (sign * SIDES_M[kind]) / 2));
    this.#add(kind);
    setOutline(this.#plan, this.#part, rectangle(corner(-1), corner(1)));
    this.#focus = focus;
    this.#draft.commit();
  }

  #delete() {
    const { kind, index } = this.#part;
    if (kind === "walls") this.#plan.walls_m = [];
    else if (kind in NAMES) this.#plan[kind].splice(index, 1);
    this.#part = SENSOR;
    this.#draft.commit();
  }

  /** The text is shown as well, since a browser may refuse the clipboard. */
  async #copy() {
    this.#copied = JSON.stringify(this.#plan);
    try {
      Object.assign($("toml"), { value: await this.#draft.toml(), hidden: false }).select();
    } catch (error) {
      return write($("copied"), `Not copied. ${error.message}`);
    }
    write($("copied"), await navigator.clipboard.writeText($("toml").value).then(() => "Copied.", () => "Copy it from below."));
  }
}
