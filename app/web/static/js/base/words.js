// How values read on the page.

const SESSION_STATUS = {
  idle: ["Idle", "quiet"],
  running: ["Working", "busy"],
  waiting: ["Waiting", "quiet"],
};

// Why a person is needed, by its cause. Any other cause reads "Needs you".
const NEED = {
  question: ["Question", "warn"],
  subgoal_asks: ["Question", "warn"],
  subgoal_stopped: ["Subgoal stopped", "warn"],
  drafting: ["Plan unfinished", "warn"],
  token_budget: ["Out of tokens", "warn"],
  cost_budget: ["Out of money", "warn"],
  time_budget: ["Out of time", "warn"],
  budget_changed: ["Ready to resume", "warn"],
  no_progress: ["No progress", "warn"],
  rounds_used: ["Out of rounds", "bad"],
  limit_reached: ["Failed", "bad"],
  setup_failed: ["Failed", "bad"],
  step_failed: ["Failed", "bad"],
  unknown_choice: ["No such model or effort", "bad"],
  judge_failed: ["Judge failed", "bad"],
};

const OUTCOME = {
  done: ["Done", "good"],
  ignored: ["Nothing to review", "quiet"],
  unreviewed: ["Not reviewed", "quiet"],
  human: ["Asked you", "warn"],
  capped: ["Out of rounds", "bad"],
  error: ["Failed", "bad"],
  cancelled: ["Cancelled", "quiet"],
  superseded: ["Superseded", "quiet"],
};

const GOAL_STATUS = {
  active: ["Active", "busy"],
  paused: ["Paused", "warn"],
  satisfied: ["Satisfied", "good"],
  impossible: ["Impossible", "bad"],
  abandoned: ["Abandoned", "quiet"],
  out_of_turns: ["Out of turns", "bad"],
};

export const SUBGOAL_STATE = {
  waiting: ["Waiting", "quiet"],
  working: ["Working", "busy"],
  ready: ["Ready to land", "busy"],
  landing: ["Landing", "busy"],
  landed: ["Landed", "good"],
  rolled_back: ["Rolled back", "quiet"],
  asks: ["Question", "warn"],
  paused: ["Paused", "warn"],
  stopped: ["Stopped", "bad"],
};

const SESSION_OUTCOME = {
  ...OUTCOME,
  ...GOAL_STATUS,
  failing: ["Failing", "bad"],
  dismissed: ["Dismissed", "quiet"],
  rolled_back: ["Rolled back", "quiet"],
  partly_rolled_back: ["Not fully rolled back", "bad"],
};

/** A result never stands alone while there are doubts about it. */
function withDoubts([label, tone], doubts) {
  if (!doubts?.length) return [label, tone];
  return [`${label}, ${count(doubts.length, "doubt")}`, tone === "good" ? "warn" : tone];
}

/** For an idle session, how its latest work ended says more than "Idle". */
export function statusOf({ status, cause, pending_plan: plan, failure, last_outcome: outcome, doubts }) {
  if (status === "needs_human")
    return plan ? ["Plan to review", "warn"] : (NEED[cause] ?? ["Needs you", "warn"]);
  const ending = status === "idle" && SESSION_OUTCOME[failure ?? outcome];
  return ending ? withDoubts(ending, doubts) : SESSION_STATUS[status];
}

/** Of the turn that records a rollback. */
export const fellShort = ({ cause }) => Boolean(cause) && cause !== "own_edits";

export function outcomeOf({ origin, outcome, cause, doubts, isReverted }) {
  if (isReverted) return ["Reverted", "quiet"];
  if (origin !== "rollback" || outcome !== "unreviewed") return withDoubts(OUTCOME[outcome], doubts);
  return fellShort({ cause }) ? SESSION_OUTCOME.partly_rolled_back : SESSION_OUTCOME.rolled_back;
}

export const isLive = (goal) => goal?.status === "active" || goal?.status === "paused";
export const isOutOfTurns = (goal) => goal.status === "abandoned" && goal.turns_remaining === 0;

export function goalStatusOf(goal, isPast) {
  const status = GOAL_STATUS[isOutOfTurns(goal) ? "out_of_turns" : goal.status];
  if (isPast) return [`${status[0]} earlier`, "quiet"];
  return isLive(goal) ? status : withDoubts(status, goal.doubts);
}

/** What the reviewer made of a pending plan. */
export function planVerdict({ outcome, cause, reason }) {
  if (!outcome) return { heading: "The reviewer is reading it", tone: "quiet" };
  if (cause === "plan_open") return { heading: "The reviewer has no objection", tone: "good" };
  if (cause === "question") return { heading: "The reviewer asks you first", tone: "warn", text: reason };
  return { heading: "The reviewer has not approved it", tone: "bad", text: reason };
}

export const CHECK_STAGE = {
  baseline: "before the work",
  run: "after the run",
  goal: "for the judge",
  landing: "on the merged work",
};

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const timeOfDay = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });
const dayAndTime = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
export const amount = (number) => compact.format(number);
export const dollars = (usd) => `$${usd > 0 && usd < 0.01 ? Number(usd.toPrecision(2)) : usd.toFixed(2)}`;
export const titleOf = (session) => session.title || "Untitled session";
export const dotted = (...parts) => parts.filter(Boolean).join(" · ");

const lastParts = (workspace, number) => workspace.split("/").filter(Boolean).slice(-number).join("/") || "/";

/** Each workspace's last two parts, or as many more as tell it from the others. */
export function folderNames(workspaces, parts = 2) {
  const names = new Map();
  for (const [name, alike] of Map.groupBy(workspaces, (each) => lastParts(each, parts))) {
    const canGrow = alike.some((each) => lastParts(each, parts + 1) !== name);
    const longer = alike.length > 1 && canGrow ? folderNames(alike, parts + 1) : null;
    for (const each of alike) names.set(each, longer?.get(each) ?? name);
  }
  return names;
}

export const folderOf = (session) => lastParts(session.workspace, 2);

export function duration(seconds) {
  if (seconds < 59.5) return `${seconds.toFixed(seconds > 0 && seconds < 10 ? 1 : 0)} s`;
  const minutes = Math.round(seconds / 60);
  if (minutes < 60) return `${minutes} min`;
  return `${Math.floor(minutes / 60)} h${minutes % 60 ? ` ${minutes % 60} min` : ""}`;
}

export function moment(iso) {
  const date = new Date(iso);
  return (date.toDateString() === new Date().toDateString() ? timeOfDay : dayAndTime).format(date);
}

export function ago(iso) {
  const minutes = Math.floor((Date.now() - new Date(iso)) / 60_000);
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${minutes} min ago`;
  return minutes < 24 * 60
    ? `${Math.floor(minutes / 60)} h ago`
    : `${count(Math.floor(minutes / 1440), "day")} ago`;
}

export function spent(usage) {
  const bound = usage.incomplete ? "at least " : "";
  return dotted(
    duration(usage.seconds),
    usage.tokens === null ? "tokens unknown" : `${bound}${amount(usage.tokens)} tokens`,
    usage.cost_usd === null ? "cost unknown" : bound + dollars(usage.cost_usd),
  );
}
