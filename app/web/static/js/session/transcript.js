// A session's frames, folded into turns and their entries. It never touches the page.
import { isLive } from "../base/words.js";
import { traceEffects } from "./effects.js";

const TEXT_ENTRY_CHARS = 16_000; // so that a delta never redraws more than this

export class Transcript {
  seq = 0;
  hasGap = false;
  /** Turns that have started, and between them the stretches that belong to no turn. */
  sections = [];
  queued = new Set();
  /** The latest result of each command. */
  checks = new Map();
  /** The start frame of the setup command or check that is running. */
  activity = null;
  /** Where a clone's latest commit went. */
  branch = null;
  effects = traceEffects([]);
  #effectsAreStale = false;
  /** The entries that tell of a goal's end. */
  #goalEndings = [];
  #checksSinceRun = new Set();
  #lastStarted = null;
  #turns = new Map();
  #running = null;
  #openCalls = new Map();
  #goal = null;

  get turns() {
    return this.sections.filter((section) => section.id);
  }

  add(frame) {
    if (frame.seq <= this.seq) return;
    this.seq = frame.seq;
    const { type, data } = frame;
    const turn = frame.turn_id ? this.#turn(frame) : null;
    const append = (entry = { type, ...data }) => {
      this.#sectionOf(turn).entries.push(entry);
      return entry;
    };
    if (turn) turn.isWaiting = type === "turn_waiting";
    if (this.activity && ends(this.activity, frame)) this.activity = null;
    switch (type) {
      case "turn_queued":
        Object.assign(turn, {
          number: data.number,
          origin: data.origin,
          prompt: turn.prompt || data.preview,
        });
        if (!turn.placed) this.queued.add(turn);
        break;
      case "turn_started":
        this.#running = Object.assign(this.#sectionOf(turn), data, { at: frame.at });
        this.#lastStarted = turn;
        this.#checksSinceRun.clear();
        break;
      case "turn_finished":
        this.#finish(turn, data);
        turn.ending = append({ type, ...data, turn });
        this.branch = data.branch ?? this.branch;
        if (data.files_changed) this.#dropOutdatedChecks();
        break;
      case "run_start":
        if (data.purpose === "request") turn.prompt = data.prompt;
        turn.hasRun = true;
        this.#checksSinceRun.clear();
        this.#openCalls.clear();
        append();
        break;
      case "run_end":
        for (const call of this.#openCalls.values()) revise(call, { result: { unfinished: true } });
        this.#openCalls.clear();
        break;
      case "text_delta":
      case "thinking_delta": {
        const last = this.#sectionOf(turn).entries.at(-1);
        if (last?.type === type && last.text.length < TEXT_ENTRY_CHARS)
          revise(last, { text: last.text + data.text });
        else append();
        break;
      }
      case "tool_call":
        this.#openCalls.set(data.id, append());
        break;
      case "tool_result": {
        const call = this.#openCalls.get(data.id) ?? append({ type: "tool_call", title: "A tool's result" });
        revise(call, { result: data });
        this.#openCalls.delete(data.id);
        break;
      }
      case "snapshot_progress":
      case "autopilot_review_part":
      case "setup_start":
      case "check_start":
        this.activity = frame;
        break;
      case "check_result":
        this.checks.set(data.command, append());
        this.#checksSinceRun.add(data.command);
        break;
      case "goal_updated":
        this.#noteGoal(data, append);
        break;
      case "stream_gap":
        this.hasGap = this.#sectionOf(turn).hasGap = true;
        append();
        break;
      case "agent_ready":
      case "agent_limited":
      case "autopilot_review_start":
      case "autopilot_prompted":
      case "plan_submitted":
      case "plan_resolved":
      case "doubt":
      case "not_kept":
      case "turn_waiting":
        append();
    }
  }

  /** Turns of which the frames tell too little: a prompt that no run got, or what a rollback reverted. */
  get sketchyTurns() {
    const isSketchy = ({ origin, outcome, hasRun }) =>
      outcome && !hasRun && (origin === "user" || origin === "rollback");
    return this.turns.filter((turn) => isSketchy(turn) && !turn.isFromRecord);
  }

  /** Fills in from the record what the frames lack, for the turns that are known. */
  mend(records) {
    for (const { id, number, origin, prompt, reverts_from: revertsFrom, ...ending } of records) {
      const turn = this.#turns.get(id);
      if (turn) Object.assign(turn, { number, origin, prompt, revertsFrom });
      if (turn && ending.outcome) this.#finish(Object.assign(turn, { isFromRecord: true }), ending);
    }
  }

  /** Marks the results that later turns and rollbacks have overtaken. */
  markWhatIsPast() {
    if (!this.#effectsAreStale) return;
    const { turns } = this;
    [this.effects, this.#effectsAreStale] = [traceEffects(turns), false];
    const lastToChange = turns.findLast((turn) => turn.filesChanged);
    for (const turn of turns) {
      const isReverted = this.effects.isReverted(turn);
      const canUndo = turn.origin === "rollback" && turn === lastToChange;
      if (turn.ending && (isReverted !== turn.isReverted || canUndo !== turn.canUndo)) revise(turn.ending);
      Object.assign(turn, { isReverted, canUndo });
    }
    for (const entry of this.#goalEndings) {
      const isPast = this.effects.changedSinceEndOf(entry.lastTurn);
      if (isPast !== entry.isPast) revise(entry, { isPast });
    }
  }

  isPast(goal) {
    return this.#goalEndings.some((entry) => entry.goal.id === goal?.id && entry.isPast);
  }

  #noteGoal(goal, append) {
    const before = this.#goal?.id === goal.id ? this.#goal : null;
    this.#goal = goal;
    if (["status", "turns_used", "paused_reason"].every((name) => goal[name] === before?.[name])) return;
    const turn = this.#lastStarted;
    const isToldByTurn = goal.cause && goal.cause === turn?.cause && goal.turns_used === before?.turns_used;
    const entry = append({ type: "goal_updated", goal, before, isToldByTurn, lastTurn: turn?.number });
    if (!isLive(goal)) this.#goalEndings.push(entry);
  }

  /** Results from before the files last changed say nothing of them now. */
  #dropOutdatedChecks() {
    for (const command of this.checks.keys())
      if (!this.#checksSinceRun.has(command)) this.checks.delete(command);
  }

  #finish(turn, { outcome, reason, cause, doubts, files_changed: filesChanged }) {
    Object.assign(this.#sectionOf(turn), { outcome, reason, cause, doubts, filesChanged });
    this.#effectsAreStale = true;
    if (this.#running === turn) this.#running = null;
  }

  #turn({ turn_id: id, at }) {
    if (!this.#turns.has(id)) this.#turns.set(id, { id, at, prompt: "", entries: [] });
    return this.#turns.get(id);
  }

  #sectionOf(turn) {
    const last = this.sections.at(-1);
    const section = turn ?? this.#running ?? (last && !last.id ? last : { entries: [] });
    if (!section.placed) {
      section.placed = true;
      this.sections.push(section);
      this.queued.delete(section);
    }
    return section;
  }
}

/** A command that fails or is cancelled has no frame for that, so any news of the same work ends it. */
function ends(activity, { type, turn_id: turnId }) {
  if (type === "turn_queued") return false;
  return type === "stream_gap" || !activity.turn_id || activity.turn_id === turnId;
}

function revise(entry, changes) {
  Object.assign(entry, changes, { revision: (entry.revision ?? 0) + 1 });
}
