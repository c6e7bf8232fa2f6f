// The room as the page has it. Each change is sent to the daemon at once, and can be undone.
import { errand } from "./link.js";
import { sentence } from "./words.js";

const EMPTY = {
  sensor: { place_m: [0, 0], height_m: null, heading_deg: 0, tilt_deg: 0 },
  walls_m: [], zones: [], exclude: [], hold_s: 5,
};
/** For this long after a change, a status may still tell of the room before it. */
const STATUS_LAG_MS = 2500;

/** Where a status has only `room`, the sensor's axes are the plan. */
const planOf = ({ plan, room }) =>
  plan ?? {
    ...EMPTY,
    walls_m: room?.walls.map((ends) => ends[0]).filter(Boolean) ?? [],
    zones: room?.zones.map(({ name, outline }) => ({ name, outline_m: outline, hold_s: null })) ?? [],
  };

export class Draft {
  plan = structuredClone(EMPTY);
  /** What came of the last change: `{tone, text}`. */
  outcome = null;
  #onChange; #subject; #endpoint = "";
  /** Plans as JSON: the last finished one, those before it, and the last that the daemon took. */
  #settled = JSON.stringify(EMPTY); #before = []; #saved = null;
  #isSending = false;
  /** The daemon's plan as JSON, and whether a status has really told it. */
  #told = null; #isKnown = false;
  /** Until this time the page's plan stands, whatever a status says. */
  #ownUntil_ms = 0;

  constructor(onChange) {
    this.#onChange = onChange;
  }

  get canUndo() {
    return this.#before.length > 0;
  }

  /** Takes on the daemon's room, unless the page has a newer one. Says whether that changed it. */
  follow(snapshot) {
    const subject = snapshot.endpoint ?? snapshot.name, told = JSON.stringify(planOf(snapshot));
    // What was drawn, and refused, before the daemon told of its room must not replace that room.
    const isOvertaken = told !== this.#told && told !== this.#saved && this.outcome?.tone === "refused";
    [this.#told, this.#isKnown] = [told, Boolean(snapshot.take || snapshot.figures?.state)];
    if (subject !== this.#subject || isOvertaken) {
      [this.#subject, this.#endpoint] = [subject, snapshot.endpoint ?? ""];
      [this.#before, this.#ownUntil_ms, this.outcome] = [[], 0, null];
    }
    if (told === this.#settled || Date.now() < this.#ownUntil_ms || JSON.stringify(this.plan) !== this.#settled) return false;
    [this.plan, this.#settled] = [JSON.parse(told), told];
    return true;
  }

  /** Call this once `plan` has been changed, at the end of a gesture. */
  commit() {
    const changed = JSON.stringify(this.plan);
    if (changed === this.#settled) return this.#onChange();
    this.#before.push(this.#settled);
    this.#settle(changed);
  }

  /** Drops what has not been committed. */
  revert() {
    this.plan = JSON.parse(this.#settled);
    this.#onChange();
  }

  undo() {
    if (this.canUndo) this.#settle(this.#before.pop());
  }

  /** It throws if the room is not valid. It saves nothing. */
  async toml() {
    return (await errand("room", "", this.plan)).toml;
  }

  /** Plans are sent one at a time, so that the newest always arrives last. */
  async #settle(plan) {
    [this.plan, this.#settled, this.#ownUntil_ms] = [JSON.parse(plan), plan, Infinity];
    this.outcome = { tone: "", text: "Saving…" };
    this.#onChange();
    if (this.#isSending) return;
    this.#isSending = true;
    let outcome;
    // A change of sensor meanwhile ends the page's claim, and nothing is sent to the new one.
    for (let sent; sent !== this.#settled && this.#ownUntil_ms; ) {
      sent = this.#settled;
      outcome = await this.#send(JSON.parse(sent));
      if (outcome.tone !== "refused") this.#saved = sent;
    }
    this.#isSending = false;
    if (!this.#ownUntil_ms) return;
    this.outcome = outcome;
    if (outcome.tone !== "refused") this.#ownUntil_ms = Date.now() + STATUS_LAG_MS;
    this.#onChange();
  }

  async #send(plan) {
    if (!this.#isKnown) return { tone: "refused", text: "Not saved. The daemon has not told of its room yet." };
    try {
      const { refusal, until_restart } = await errand("room", this.#endpoint, plan);
      if (refusal) return { tone: "refused", text: `Not saved. ${sentence(refusal)} You can still copy it as TOML.` };
      if (until_restart) return { tone: "passing", text: `In force, but only until the daemon restarts: ${until_restart}` };
      return { tone: "saved", text: "Saved, and in force." };
    } catch (error) {
      return { tone: "refused", text: `Not saved. ${error.message}` };
    }
  }
}
