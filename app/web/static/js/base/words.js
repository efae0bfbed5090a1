// How values read on the page.

const SESSION_STATUS = {
  idle: ["Idle", "quiet"],
  running: ["Working", "busy"],
  waiting: ["Waiting", "quiet"],
  needs_human: ["Needs you", "warn"],
};

export const OUTCOME = {
  done: ["Done", "good"],
  ignored: ["Nothing to review", "quiet"],
  unreviewed: ["Not reviewed", "quiet"],
  human: ["Asked you", "warn"],
  capped: ["Out of rounds", "bad"],
  error: ["Failed", "bad"],
  cancelled: ["Cancelled", "quiet"],
  superseded: ["Superseded", "quiet"],
};

export const GOAL_STATUS = {
  active: ["Active", "busy"],
  paused: ["Paused", "warn"],
  satisfied: ["Satisfied", "good"],
  impossible: ["Impossible", "bad"],
  abandoned: ["Abandoned", "bad"],
};

export const SESSION_OUTCOME = {
  ...OUTCOME,
  ...GOAL_STATUS,
  failing: ["Failing", "bad"],
  dismissed: ["Dismissed", "quiet"],
  rolled_back: ["Rolled back", "quiet"],
  partly_rolled_back: ["Not fully rolled back", "bad"],
};

/** For an idle session, how its latest work ended says more than "Idle". */
export const statusOf = ({ status, last_outcome: outcome }) =>
  (status === "idle" && SESSION_OUTCOME[outcome]) || SESSION_STATUS[status];

export const CHECK_STAGE = { baseline: "before the work", run: "after the run", goal: "for the judge" };

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const timeOfDay = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });
const dayAndTime = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
export const amount = (number) => compact.format(number);
export const dollars = (usd) => `$${usd > 0 && usd < 0.01 ? Number(usd.toPrecision(2)) : usd.toFixed(2)}`;
export const titleOf = (session) => session.title || "Untitled session";
export const folderOf = (session) => session.workspace.split("/").findLast(Boolean) ?? "/";
export const dotted = (...parts) => parts.filter(Boolean).join(" · ");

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
