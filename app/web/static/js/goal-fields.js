// The fields of a goal, which three forms share.
import { el } from "./base/dom.js";
import { field, lines, numberOrNull } from "./base/form.js";

export function budgetFields(goal = null) {
  const open = { type: "number", min: 0, placeholder: "No limit" };
  const turns = {
    type: "number",
    min: 0,
    placeholder: 10,
    required: Boolean(goal),
    value: goal?.turn_budget,
  };
  return el(
    "div.columns",
    field("turn_budget", "Turns", turns),
    field("token_budget", "Tokens", { ...open, value: goal?.token_budget }),
    field("cost_budget_usd", "Cost in US dollars", { ...open, step: "any", value: goal?.cost_budget_usd }),
    field("time_budget_s", "Minutes", {
      ...open,
      step: "any",
      value: goal?.time_budget_s && goal.time_budget_s / 60,
    }),
  );
}

export const budgetsOf = (values) => ({
  turn_budget: numberOrNull(values.turn_budget),
  token_budget: numberOrNull(values.token_budget),
  cost_budget_usd: numberOrNull(values.cost_budget_usd),
  time_budget_s: values.time_budget_s === "" ? null : Math.round(values.time_budget_s * 60),
});

export const goalFields = () => [
  field("criteria", "Criteria", { rows: 2, hint: "One a line. The judge wants all of them to hold." }),
  budgetFields(),
  field("judge", "Judge", { code: true, placeholder: "Default", hint: "A model, an agent, or “checks”." }),
];

export const goalOf = (values) => ({
  criteria: lines(values.criteria),
  judge: values.judge.trim() || null,
  ...budgetsOf(values),
});
