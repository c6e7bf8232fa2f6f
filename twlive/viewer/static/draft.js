// One sensor's room as the page has it. Each change is sent to the daemon at once, with the
// revision that it was made to. What is not saved stays here until it is, or is discarded.
import { errand } from "./link.js";
import { sentence } from "./words.js";

const EMPTY = {
  sensor: { place_m: [0, 0], height_m: null, heading_deg: 0, tilt_deg: 0 },
  walls_m: [], zones: [], exclude: [], hold_s: 5,
};
/** For this long after a save, a status may still report the room before it. */
const STATUS_LAG_MS = 2500;
const CLASH = "Not saved. What you changed has also been changed elsewhere. Save replaces that change with yours.";

/** `theirs`, with each part that `mine` has changed since `base`, and whether both changed one. */
function merged(base, mine, theirs) {
  const same = (one, other) => JSON.stringify(one) === JSON.stringify(other), plan = {};
  let hasClash = false;
  const pick = (was, my, their) => {
    hasClash ||= !same(was, my) && !same(was, their) && !same(my, their);
    return same(was, my) ? their : my;
  };
  for (const key in theirs) {
    const versions = [base[key], mine[key], theirs[key]];
    if (key === "zones" || key === "exclude") {
      const names = new Set([...mine[key], ...theirs[key]].map(({ name }) => name));
      const area = (name) => pick(...versions.map((areas) => areas.find((each) => each.name === name)));
      plan[key] = [...names].map(area).filter(Boolean);
    } else plan[key] = pick(...versions);
  }
  return { plan, hasClash };
}

export class Draft {
  plan = structuredClone(EMPTY);
  /** What came of the last change: `{tone, text}`. */
  outcome = null;
  #onChange; #endpoint;
  /** Plans as JSON: the last finished one, those before it, and the daemon's, which has `#revision`. */
  #settled = JSON.stringify(EMPTY); #before = []; #base = this.#settled; #revision = null;
  #isSending = false; #hasClash = false;
  /** Whether the daemon reports its room now, and whether it has been away since the last try. */
  #isHeard = false; #wasAway = true;
  #saved_ms = 0;

  constructor(endpoint, onChange) {
    [this.#endpoint, this.#onChange] = [endpoint, onChange];
  }

  get canUndo() {
    return this.#before.length > 0;
  }

  get isUnsaved() {
    return this.#settled !== this.#base;
  }

  /** Takes on the daemon's room, under any changes that are not saved. Says whether it had news. */
  follow(snapshot) {
    const state = snapshot.figures?.state, reported = JSON.stringify(snapshot.plan ?? EMPTY), revision = snapshot.plan_revision ?? null;
    this.#isHeard = Boolean(snapshot.take || (state && state !== "stopped"));
    this.#wasAway ||= !this.#isHeard;
    const isBusy = this.#isSending || JSON.stringify(this.plan) !== this.#settled || Date.now() < this.#saved_ms + STATUS_LAG_MS;
    const isNew = revision ? revision !== this.#revision : reported !== this.#base;
    if (isBusy || !(isNew ? this.#isHeard || snapshot.plan : this.#isHeard && this.#wasAway)) return false;
    if (isNew) {
      const { plan, hasClash } = merged(JSON.parse(this.#base), this.plan, JSON.parse(reported));
      this.#show(this.isUnsaved ? JSON.stringify(plan) : reported);
      // An undo would now erase what was saved elsewhere.
      [this.#base, this.#revision, this.#before] = [reported, revision, []];
      this.#hasClash = this.isUnsaved && (this.#hasClash || hasClash);
      this.outcome = this.#hasClash ? { tone: "refused", text: CLASH } : null;
    }
    this.#wasAway = !this.#isHeard;
    if (this.isUnsaved && !this.#hasClash) this.save();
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
    this.#show(this.#settled);
    this.#onChange();
  }

  undo() {
    if (this.canUndo) this.#settle(this.#before.pop());
  }

  /** Goes back to the daemon's room. */
  discard() {
    [this.#settled, this.#before, this.#hasClash, this.outcome] = [this.#base, [], false, null];
    this.revert();
  }

  /** It throws if the room is not valid. It saves nothing. */
  async toml() {
    return (await errand("room", "", { plan: this.plan })).toml;
  }

  /** Plans are sent one at a time, so that the newest always arrives last. */
  async save() {
    [this.#hasClash, this.outcome] = [false, { tone: "", text: "Saving…" }];
    this.#onChange();
    if (this.#isSending) return;
    this.#isSending = true;
    let outcome;
    for (let sent; sent !== this.#settled; ) outcome = await this.#send((sent = this.#settled));
    [this.#isSending, this.outcome] = [false, outcome.tone === "refused" && !this.isUnsaved ? null : outcome];
    this.#onChange();
  }

  #show(plan) {
    [this.plan, this.#settled] = [JSON.parse(plan), plan];
  }

  #settle(plan) {
    this.#show(plan);
    if (this.#hasClash) this.#onChange();
    else this.save();
  }

  async #send(plan) {
    if (!this.#isHeard) return { tone: "refused", text: "Not saved yet. It will be once the daemon answers." };
    try {
      const { refusal, until_restart, revision = null } = await errand("room", this.#endpoint, { plan: JSON.parse(plan), revision: this.#revision });
      if (refusal) return { tone: "refused", text: `Not saved. ${sentence(refusal)} You can still copy it as TOML.` };
      [this.#base, this.#revision, this.#saved_ms] = [plan, revision, Date.now()];
      if (until_restart) return { tone: "passing", text: `In force, but only until the daemon restarts: ${until_restart}` };
      return { tone: "saved", text: "Saved, and in force." };
    } catch (error) {
      return { tone: "refused", text: `Not saved. ${error.message}` };
    }
  }
}
