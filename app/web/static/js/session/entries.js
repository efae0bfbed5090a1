// How each entry of a turn looks.
import { linkTo } from "../base/address.js";
import { badge, button, el, fill, fold } from "../base/dom.js";
import { message, output, prose } from "../base/prose.js";
import { CHECK_STAGE, count, dotted, goalStatusOf, moment, outcomeOf, spent } from "../base/words.js";
import { detailsOf, findingsOf, standingOf } from "./check-results.js";
import { confirmRollback } from "./rollback.js";
import { notKeptView, snapshotProgress } from "./snapshots.js";

const RUN_PURPOSE = {
  request: "Agent",
  fix: "Agent fixes",
  revision: "Agent revises the plan",
  implement: "Agent implements the plan",
};
const MARKS = { good: "✓", bad: "✕", quiet: "–", busy: "…" };

export const mark = (tone, meaning) =>
  el(`span.mark.${tone}`, { role: "img", "aria-label": meaning }, MARKS[tone]);

export const note = (tone, heading, text) =>
  el(`div.note.${tone}`, el("p.label", heading), text && message(text));

const reasonView = (text, cause) => el("div.reason", { "data-cause": cause }, message(text));

export const doubtsView = (doubts) =>
  doubts?.length > 0 &&
  el(
    "div.note.warn.doubts",
    el("p.label", count(doubts.length, "doubt")),
    el(
      "ul",
      doubts.map(({ text }) => el("li", text)),
    ),
  );

export function checkView(check) {
  const { command, exit_code: code, guard, stage } = check;
  const summary = [
    mark(...standingOf(check)),
    el("code", command),
    el("span.meta", dotted(guard && "guard", code && `exit ${code}`, CHECK_STAGE[stage])),
  ];
  const { node } = fold("step.check", summary, () => detailsOf(check));
  const findings = findingsOf(check).filter(Boolean);
  return findings.length ? el("div.checked", node, findings) : node;
}

export function activityView({ type, data }) {
  if (type === "snapshot_progress") return el("p.unrun", mark("busy", "Running"), snapshotProgress(data));
  if (type === "autopilot_review_part")
    return el("p.unrun", mark("busy", "Running"), `Reviewing in parts: ${data.done} of ${data.total} read`);
  const what = type === "setup_start" ? "setting up" : dotted("checking", CHECK_STAGE[data.stage]);
  return el("p.unrun", mark("busy", "Running"), el("code", data.command), el("span.meta", what));
}

function toolView(entry) {
  const sign = el("span");
  const details = () => [entry.input && output(entry.input), output(entry.result?.output || "No output.")];
  const { node, redraw } = fold("step", [sign, el("code", entry.title.slice(0, 300))], details);
  const draw = () => {
    const { result } = entry;
    if (!result) fill(sign, mark("busy", "Running"));
    else if (result.unfinished) fill(sign, mark("quiet", "No result"));
    else fill(sign, result.failed ? mark("bad", "Failed") : mark("good", "Succeeded"));
    redraw();
  };
  return { node, draw };
}

function goalNote({ goal, before, isPast, isToldByTurn }) {
  const reason = goal.last_verdict?.reason;
  const wasJudged = goal.turns_used > before?.turns_used;
  if (!before) return el("p.event", "Goal set");
  if (goal.status === "active") {
    return before.status === "paused"
      ? el("p.event", "Goal resumed")
      : note("busy", "Judge: not yet", reason);
  }
  if (goal.status === "paused") {
    const why = !isToldByTurn && reasonView(goal.paused_reason, goal.cause);
    return [
      wasJudged && goal.cause !== "no_progress" && note("busy", "Judge: not yet", reason), // that pause quotes it
      el("div.note.warn", el("p.label", "Goal paused"), why),
    ];
  }
  const [label, tone] = goalStatusOf(goal, isPast);
  const byUser = goal.status === "abandoned" && !wasJudged;
  return note(tone, `Goal ${label.toLowerCase()}`, !byUser && reason);
}

function ending(entry, sessionId) {
  const { turn, reason, rounds, files_changed: files, tampered, usage, commit, branch } = entry;
  const changes = linkTo({ session: sessionId, view: "changes", turn: turn.id });
  const facts = el(
    "p.facts",
    badge(outcomeOf(turn)),
    files > 0 && el("a", { href: changes }, `${count(files, "file")} changed`),
    usage.seconds > 0 && el("span.meta", dotted(rounds && count(rounds, "round"), spent(usage))),
    turn.canUndo && button("Undo", () => confirmRollback(sessionId, turn)),
  );
  return [
    facts,
    tampered.length > 0 && note("bad", "Protected paths have changed", tampered.join("\n")),
    commit &&
      el("p.meta", `Commit ${commit.slice(0, 12)} on ${branch ?? "no branch"} holds the clone's work.`),
    reason && reasonView(reason, turn.cause),
    !turn.isReverted && doubtsView(turn.doubts),
  ];
}

/** For an entry that later events can change. */
const redrawn = (selector, build) => (entry, sessionId) => {
  const node = el(selector);
  return { node, draw: () => fill(node, build(entry, sessionId)) };
};

const PAYERS = { login: "paid by your login", key: "paid by an API key" };

// Each gives a node, or `{ node, draw }` if the entry can still change.
const VIEWS = {
  text_delta: redrawn("div.said", ({ text }) => prose(text)),
  thinking_delta(entry) {
    const { node, redraw } = fold("step.thought", "Thinking", () => prose(entry.text));
    return { node, draw: redraw };
  },
  tool_call: toolView,
  not_kept: notKeptView,
  check_result: checkView,
  goal_updated: redrawn("div.notes", goalNote),
  turn_finished: redrawn("div.ending", ending),
  run_start: ({ purpose, plan_mode: planning, resumed }) =>
    el("p.label", dotted(RUN_PURPOSE[purpose], planning && "read-only", resumed && "resumed")),
  agent_ready: ({ agent, model, effort, paid_by: payer }) =>
    el("p.event", dotted(agent, model, effort && `effort ${effort}`, PAYERS[payer])),
  agent_limited: ({ agent, reason, until, successor }) => {
    const limit = `${agent} is at its limit${until ? ` until ${moment(until)}` : ""}`;
    return note("warn", successor ? `${limit}, so ${successor} takes over` : limit, reason);
  },
  autopilot_review_start: ({ round, limit, subject }) =>
    el("h3.round", `Round ${round} of ${limit} · review of the ${subject}`),
  autopilot_prompted: ({ body, forced }) =>
    forced
      ? note("warn", "The reviewer approved, but the evidence sends it back", body)
      : note("busy", "Reviewer asks for changes", body),
  doubt: ({ text }) => note("warn", "Doubt", text),
  plan_submitted: ({ text }) => fold("step.submitted", "Plan submitted", () => prose(text)).node,
  plan_resolved: ({ decision, by }) =>
    el("p.event", `Plan ${decision} by ${by === "user" ? "you" : "the reviewer"}`),
  turn_waiting: ({ until, reason }) =>
    note("quiet", until ? `Waiting until ${moment(until)}` : "Waiting", reason),
  stream_gap: ({ from, to }) =>
    note(
      "bad",
      "Part of the timeline is lost",
      `Redis lost its data, and any frames from ${from} to ${to} with it.`,
    ),
};

export function entryView(entry, sessionId) {
  const view = VIEWS[entry.type](entry, sessionId);
  if (view instanceof Node) return { node: view };
  let drawn = null;
  const update = () => {
    if (drawn !== entry.revision) view.draw();
    drawn = entry.revision;
  };
  return { node: view.node, update };
}
