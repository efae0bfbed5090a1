// A goal in words: its criteria, its budgets and the judge's last verdict.
import { el } from "../base/dom.js";
import { message, prose } from "../base/prose.js";
import { amount, dollars, duration } from "../base/words.js";
import { doubtsView, mark } from "./entries.js";

const NEARLY_SPENT = 0.85;

export function describeGoal(goal, { isPast, isExplained }) {
  const { usage, last_verdict: verdict } = goal;
  const measured = (name, used, limit, format) => budget(name, used, limit, format, usage.incomplete);
  const remark = (label, text) => el("div.remark", el("p.label", label), message(text));
  const criteria = goal.criteria.map((text, index) => criterion(text, index + 1, verdict, isPast));
  return [
    isPast &&
      el("p.note.quiet", "The files have changed since this goal ended, so its verdict may not hold."),
    el("div.intent", prose(goal.intent)),
    criteria.length > 0 && el("ul.criteria", criteria),
    doubtsView(goal.doubts),
    budget("Turns", goal.turns_taken, goal.turn_budget, String),
    measured("Tokens", usage.tokens, goal.token_budget, amount),
    measured("Cost", usage.cost_usd, goal.cost_budget_usd, dollars),
    budget("Time", usage.seconds, goal.time_budget_s, duration),
    goal.paused_reason && !isExplained && remark("Why it is paused", goal.paused_reason),
    remark("Last verdict", verdict?.reason ?? "None. The goal has not been judged."),
  ];
}

function criterion(text, number, verdict, isPast) {
  const found = verdict?.criteria.find((each) => each.number === number);
  const met = found?.met ?? (verdict?.ok || null); // an approval speaks for them all
  const [tone, meaning] = met === null ? ["quiet", "Not judged"] : met ? ["good", "Met"] : ["bad", "Not met"];
  return el(
    "li",
    isPast ? mark("quiet", `${meaning} at the time`) : mark(tone, meaning),
    el("span", text),
    found?.evidence && el("span.meta", found.evidence),
  );
}

function budget(name, used, limit, format, isLowerBound = false) {
  const spent = used === null ? "unknown" : `${isLowerBound ? "at least " : ""}${format(used)}`;
  const reading = `${spent}${limit === null ? "" : ` of ${format(limit)}`}`;
  const attributes = { max: limit, value: used, "aria-label": name, "aria-valuetext": reading };
  const bar =
    limit !== null &&
    used !== null &&
    el(used >= limit * NEARLY_SPENT ? "progress.high" : "progress", attributes);
  return el("div.budget", el("span", name), el("span.reading", reading), bar);
}
