// The turns of a session, in order, and those that are queued.
import { badge, button, el, fold, refill } from "../base/dom.js";
import { prose } from "../base/prose.js";
import { count, moment, outcomeOf } from "../base/words.js";
import { activityView, entryView } from "./entries.js";
import { Tail } from "./tail.js";

const SECTIONS_SHOWN = 40;
const SECTIONS_OPEN = 4;
const ENTRIES_SHOWN = 150;
const CHARS_PER_ENTRY = 300;
const QUEUED_SHOWN = 5;
const LONG_PROMPT_CHARS = 1200;
const ORIGINS = {
  user: "You",
  goal: "Goal",
  continuation: "The goal goes on",
  plan_accept: "You accepted the plan",
  plan_reject: "You sent the plan back",
  rollback: "Rollback",
  landing: "A subgoal lands",
};
const WRITTEN_BY_THE_SERVICE = ["continuation", "plan_accept"];

export const gistOf = (turn) =>
  turn.origin === "plan_reject" || WRITTEN_BY_THE_SERVICE.includes(turn.origin)
    ? ORIGINS[turn.origin]
    : turn.prompt.slice(0, 120);

/** `onResend` gets the prompt of a turn that never ran. */
export function timeline(transcript, sessionId, onResend) {
  const entriesOf = (section) =>
    new Tail(section.entries, {
      size: ENTRIES_SHOWN,
      noun: "steps",
      view: (entry) => entryView(entry, sessionId),
      weigh: (entry) => 1 + (entry.type === "text_delta" ? entry.text.length / CHARS_PER_ENTRY : 0),
    });
  const view = (section) =>
    section.id
      ? turnView(
          section,
          entriesOf,
          () => transcript.sections.slice(-SECTIONS_OPEN).includes(section),
          onResend,
        )
      : interludeView(entriesOf(section));
  const sections = new Tail(transcript.sections, { size: SECTIONS_SHOWN, noun: "turns", view });
  const activity = el("div.activity");
  const queue = el("div.queue");
  const node = el("div.timeline", sections.nodes, activity, queue);

  function update(following) {
    sections.update(following);
    const running = transcript.activity;
    refill(activity, running, () => running && activityView(running));
    const next = [...transcript.queued].slice(0, QUEUED_SHOWN);
    const rest = transcript.queued.size - next.length;
    refill(queue, [next.map((turn) => turn.id), rest], () => [
      next.map((turn) => el("p", badge(["Queued", "quiet"]), el("span.gist", gistOf(turn)))),
      rest > 0 && el("p.meta", `and ${count(rest, "more turn")}`),
    ]);
  }

  /** While a reason stands above the reply box, the timeline does not end by giving it too. */
  function leaveOutReason(cause) {
    const reasons = [...node.querySelectorAll(".reason")];
    for (const each of reasons) each.hidden = each === reasons.at(-1) && each.dataset.cause === cause;
  }

  return { node, update, leaveOutReason };
}

function interludeView(entries) {
  return { node: el("div.interlude", entries.nodes), update: (following) => entries.update(following) };
}

function turnView(turn, entriesOf, isRecent, onResend) {
  const summary = el("summary");
  const body = el("div.body");
  const node = el("details.turn", { open: isRecent() }, summary, body);
  let request, entries;
  let toggledByUser = false;
  summary.addEventListener("click", () => (toggledByUser = true));
  node.addEventListener("toggle", () => update(false));

  function update(following) {
    if (following && !toggledByUser && node.open && !isRecent()) node.open = false;
    const status = statusOf(turn);
    refill(summary, [turn.number, status, turn.at, turn.hasGap], () => [
      el("h2", `Turn ${turn.number ?? ""}`),
      el("span.gist", gistOf(turn)),
      turn.hasGap && badge(["Incomplete", "bad"]),
      el("time.meta", { datetime: turn.at }, moment(turn.at)),
      badge(status),
    ]);
    if (!node.open) {
      entries = null;
      return body.replaceChildren();
    }
    if (!entries) {
      [request, entries] = [el("div.request"), entriesOf(turn)];
      body.append(request, ...entries.nodes);
    }
    const canResend = turn.origin === "user" && turn.isFromRecord && !turn.hasRun;
    refill(request, [turn.prompt, canResend], () => [
      turn.prompt && requestView(turn),
      canResend && button("Edit and send again", () => onResend(turn.prompt), "link"),
    ]);
    entries.update(following);
  }

  return { node, update };
}

function statusOf(turn) {
  if (turn.outcome) return outcomeOf(turn);
  return turn.isWaiting ? ["Waiting", "quiet"] : ["In progress", "busy"];
}

function requestView({ origin, prompt }) {
  const label = ORIGINS[origin] ?? "Prompt";
  if (WRITTEN_BY_THE_SERVICE.includes(origin)) return fold("step", label, () => prose(prompt)).node;
  if (prompt.length <= LONG_PROMPT_CHARS) return [el("p.label", label), prose(prompt)];
  const whole = fold("step", "The whole prompt", () => prose(prompt)).node;
  return [el("p.label", label), prose(`${prompt.slice(0, LONG_PROMPT_CHARS / 2)}…`), whole];
}
