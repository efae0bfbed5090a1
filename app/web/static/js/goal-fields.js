// The fields of a goal, which three forms share.
import { amountIn, asTyped, COUNT, DOLLARS, SECONDS, TOKENS } from "./base/amounts.js";
import { el } from "./base/dom.js";
import { field, lines } from "./base/form.js";

const BUDGETS = Object.entries({
  turn_budget: { label: "Turns", kind: COUNT, placeholder: 10, inputmode: "numeric" },
  token_budget: { label: "Tokens", kind: TOKENS, placeholder: "No limit", hint: "Such as 500k" },
  cost_budget_usd: { label: "US dollars", kind: DOLLARS, placeholder: "No limit", hint: "Such as 2.50" },
  time_budget_s: { label: "Time", kind: SECONDS, placeholder: "No limit", hint: "Such as 45m or 8h" },
});

export const budgetFields = () =>
  el(
    "div.columns",
    BUDGETS.map(([name, { label, kind, ...attributes }]) => field(name, label, attributes)),
  );

export const budgetsOf = (values) =>
  Object.fromEntries(BUDGETS.map(([name, { kind }]) => [name, amountIn(values, name, kind)]));

export const goalFields = () => [
  field("criteria", "Criteria", { rows: 2, hint: "One a line. The judge wants all of them to hold." }),
  budgetFields(),
  field("judge", "Judge", { code: true, placeholder: "Default", hint: "A model, an agent, or “checks”." }),
  field("parallel", "Split it", {
    inputmode: "numeric",
    placeholder: "No",
    hint: "How many agents may work at once. The agent first drafts the subgoals, as a plan.",
  }),
];

export const goalOf = (values) => ({
  criteria: lines(values.criteria),
  judge: values.judge.trim() || null,
  ...budgetsOf(values),
  ...(values.parallel.trim() && { split: true, parallel: amountIn(values, "parallel", COUNT) }),
});

/** What the fields would hold for this goal. */
export const valuesOf = (goal) => ({
  intent: goal.intent,
  criteria: goal.criteria.join("\n"),
  checks: goal.checks.join("\n"),
  judge: goal.judge,
  ...Object.fromEntries(BUDGETS.map(([name, { kind }]) => [name, asTyped(goal[name], kind)])),
});
