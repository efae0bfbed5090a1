// The session's latest goal, and what can be done to it.
import { post, request } from "../base/api.js";
import { askFirst, openDialog } from "../base/dialog.js";
import { badge, button, el, refill } from "../base/dom.js";
import { field, lines } from "../base/form.js";
import { actionButton } from "../base/notices.js";
import { goalStatusOf, isLive, isOutOfTurns } from "../base/words.js";
import { budgetFields, budgetsOf, goalFields, goalOf, valuesOf } from "../goal-fields.js";
import { describeGoal } from "./goal-facts.js";
import { linkToStuck } from "./subgoals.js";

export function goalCard(sessionId, onChanged) {
  let goal = null;
  async function act(action) {
    await post(`/goals/${goal.id}/${action}`).finally(onChanged);
  }
  const status = el("span");
  const facts = el("div.group");
  const pauseOrResume = actionButton("Pause", () => act(goal.status === "paused" ? "resume" : "pause"));
  const abandon = () =>
    askFirst(
      { title: "Abandon the goal?", action: "Abandon", submit: () => act("abandon") },
      "Its turn is cancelled, and it cannot be resumed. The files stay as they are.",
    );
  const controls = el(
    "div.buttons",
    pauseOrResume,
    button("Budgets", editBudgets),
    button("Abandon", abandon),
  );
  const retry = button("Try it again", retryGoal);
  const starts = el(
    "div.buttons",
    retry,
    button("Set a goal", () => startGoal("Set a goal", `goal ${sessionId}`)),
  );
  const node = el(
    "section",
    { "aria-label": "Goal", hidden: true },
    el("header", el("h2", "Goal"), status),
    facts,
    controls,
    starts,
  );

  function retryGoal() {
    const hint = "It starts from the files as they are, with fresh budgets.";
    startGoal("Go on with the goal", `retry of ${goal.id}`, valuesOf(goal), el("p.muted", hint));
  }

  function startGoal(title, draft, initial, hint) {
    const submit = async (values, form) =>
      form.deliver(`/sessions/${sessionId}/goals`, {
        intent: values.intent,
        checks: lines(values.checks),
        ...goalOf(values),
      });
    openDialog(
      { title, action: "Start", draft, initial, submit, onDone: onChanged },
      hint,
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
    const submit = async (values) => {
      const changed = Object.entries(budgetsOf(values)).filter(([name, value]) => value !== opened[name]);
      await request("PATCH", `/goals/${opened.id}`, { body: Object.fromEntries(changed) });
    };
    const hint =
      "Tokens, cost and time have no limit if left empty. A paused goal stays so until you resume it.";
    openDialog(
      { title: "Budgets", action: "Save", initial: valuesOf(opened), submit, onDone: onChanged },
      el("p.muted", hint),
      budgetFields(),
    );
  }

  /** Buttons for where the session says why it needs the user. */
  function waysOn({ failure, cause, goal_id: isPaused }) {
    if (failure === "out_of_turns") return button("Go on with more turns", retryGoal, "primary");
    if (!isPaused || cause === "question") return null;
    if (cause?.startsWith("subgoal_") && linkToStuck(goal)) return linkToStuck(goal);
    if (cause === "budget_changed" || goal?.paused_cause !== "budget")
      return actionButton("Resume the goal", () => act("resume"), "primary");
    return button("Change the budgets", editBudgets, "primary");
  }

  /** `isPast`: the files have changed since it ended. `isExplained`: the page says why it is paused. */
  function show(latest, { isPast, isExplained }) {
    goal = latest;
    [node.hidden, controls.hidden, starts.hidden] = [false, !isLive(goal), isLive(goal)];
    retry.hidden = !goal || (goal.status === "satisfied" && !isPast);
    retry.textContent = goal && isOutOfTurns(goal) ? "Go on" : "Try it again";
    pauseOrResume.textContent = goal?.status === "paused" ? "Resume" : "Pause";
    const label = goal && goalStatusOf(goal, isPast);
    refill(status, label, () => label && badge(label));
    refill(facts, [goal, isPast, isExplained], () =>
      goal
        ? describeGoal(goal, { isPast, isExplained })
        : el("p.muted", "A goal keeps the agent going until a judge is satisfied."),
    );
  }

  return { node, show, waysOn };
}
