// The session's latest goal: its budgets, and what can be done to it.
import { post, request, startAfresh } from "../base/api.js";
import { askFirst, openDialog } from "../base/dialog.js";
import { badge, button, el, refill } from "../base/dom.js";
import { field, lines } from "../base/form.js";
import { actionButton } from "../base/notices.js";
import { prose } from "../base/prose.js";
import { amount, dollars, duration, GOAL_STATUS } from "../base/words.js";
import { budgetFields, budgetsOf, goalFields, goalOf } from "../goal-fields.js";

const NEARLY_SPENT = 0.85;

export function goalCard(sessionId, onChanged) {
  let goal = null;
  const act = (action) => post(`/goals/${goal.id}/${action}`).then(onChanged);
  const status = el("span");
  const facts = el("div.group");
  const pauseOrResume = actionButton("Pause", () => act(goal.status === "paused" ? "resume" : "pause"));
  const abandon = () =>
    askFirst(
      "Abandon the goal?",
      "Its turn is cancelled, and it cannot be resumed. The files stay as they are.",
      "Abandon",
      () => act("abandon"),
    );
  const controls = el(
    "div.buttons",
    pauseOrResume,
    button("Budgets", editBudgets),
    button("Abandon", abandon),
  );
  const start = button("Set a goal", setGoal);
  const node = el(
    "section",
    { "aria-label": "Goal", hidden: true },
    el("header", el("h2", "Goal"), status),
    facts,
    controls,
    start,
  );

  function setGoal() {
    startAfresh(`/sessions/${sessionId}/goals`);
    const submit = (values) =>
      post(`/sessions/${sessionId}/goals`, {
        intent: values.intent,
        checks: lines(values.checks),
        ...goalOf(values),
      }).then(onChanged);
    openDialog(
      { title: "Set a goal", action: "Start", draft: `goal ${sessionId}`, submit },
      field("intent", "What should be true in the end?", { rows: 3, required: true }),
      field("checks", "More checks", {
        rows: 2,
        code: true,
        hint: "Shell commands, one a line. The session's own apply too.",
      }),
      goalFields(),
    );
  }

  function editBudgets() {
    const opened = goal;
    const submit = (values) => {
      const changed = Object.entries(budgetsOf(values)).filter(([name, value]) => value !== opened[name]);
      return request("PATCH", `/goals/${opened.id}`, { body: Object.fromEntries(changed) }).then(onChanged);
    };
    const hint = el(
      "p.muted",
      "Tokens, cost and time have no limit if left empty. A paused goal stays paused until you resume it.",
    );
    openDialog({ title: "Budgets", action: "Save", submit }, hint, budgetFields(opened));
  }

  function show(latest) {
    goal = latest;
    const isLive = goal?.status === "active" || goal?.status === "paused";
    [node.hidden, controls.hidden, start.hidden] = [false, !isLive, isLive];
    pauseOrResume.textContent = goal?.status === "paused" ? "Resume" : "Pause";
    refill(status, goal?.status, () => goal && badge(GOAL_STATUS[goal.status]));
    refill(facts, goal, () =>
      goal ? describe(goal) : el("p.muted", "A goal keeps the agent going until a judge is satisfied."),
    );
  }

  return { node, show };
}

function describe(goal) {
  const { usage } = goal;
  const measured = (name, used, limit, format) => budget(name, used, limit, format, usage.incomplete);
  const remark = goal.paused_reason ?? goal.last_verdict?.reason;
  return [
    el("div.intent", prose(goal.intent)),
    goal.criteria.length > 0 &&
      el(
        "ul.criteria",
        goal.criteria.map((criterion) => el("li", criterion)),
      ),
    // The turn that meets the goal is not counted, so plain "Turns" would be one short.
    budget("Turns judged “not yet”", goal.turns_used, goal.turn_budget, String),
    measured("Tokens", usage.tokens, goal.token_budget, amount),
    measured("Cost", usage.cost_usd, goal.cost_budget_usd, dollars),
    budget("Time", usage.seconds, goal.time_budget_s, duration),
    remark &&
      el(
        "div.remark",
        el("p.label", goal.paused_reason ? "Why it was paused" : "Last verdict"),
        prose(remark),
      ),
  ];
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
