// A new session, with its first turn or its goal.
import { goTo } from "../base/address.js";
import { post, request } from "../base/api.js";
import { el, fill } from "../base/dom.js";
import { Form, field, lines, numberOrNull, submitButton } from "../base/form.js";
import { setPageName } from "../base/title.js";
import { isSame } from "../base/values.js";
import { goalFields, goalOf } from "../goal-fields.js";

// A session whose first turn may not have arrived. Trying again goes on with it.
let halfStarted = null;

export function newSessionPage(overview) {
  setPageName("New session");
  const known = el("datalist", { id: "workspaces" });
  const forGoal = el("fieldset.group", el("legend.unseen", "Goal"), goalFields());
  const planFirst = field("plan", "Plan first", {
    type: "checkbox",
    hint: "The agent starts read-only and submits a plan.",
  });
  const form = new Form(
    { draft: "new session", submit },
    el("h1", { tabindex: -1 }, "New session"),
    field("workspace", "Workspace", {
      code: true,
      required: true,
      list: known.id,
      hint: "The whole path of a folder on the service's machine, or a git URL.",
    }),
    known,
    field("prompt", "What should the agent do?", { rows: 4, required: true, alias: "intent" }),
    field("checks", "Checks", {
      rows: 2,
      code: true,
      hint: "Shell commands that must pass, one a line. Name the project's own tools by path: .venv/bin/pytest",
    }),
    field("as_goal", "Pursue it as a goal", {
      type: "checkbox",
      hint: "Keep going, turn after turn, until a judge is satisfied.",
    }),
    forGoal,
    planFirst,
    moreOptions(),
    el("div.actions", submitButton("Start")),
  );

  async function submit(values) {
    const id = await start(values);
    form.reset();
    if (form.node.isConnected) goTo({ session: id });
  }

  function showFieldsThatApply() {
    planFirst.hidden = form.values.as_goal;
    forGoal.hidden = forGoal.disabled = !form.values.as_goal;
  }

  overview.onChange = () => {
    const workspaces = new Set(overview.sessions?.map((session) => session.workspace));
    if (!known.children.length)
      fill(
        known,
        [...workspaces].map((value) => el("option", { value })),
      );
  };
  overview.onChange();
  form.node.addEventListener("change", showFieldsThatApply);
  showFieldsThatApply();
  return {
    node: el("div.scroller", el("div.sheet.medium", el("div.card", form.node))),
    close: () => (overview.onChange = null),
  };
}

function moreOptions() {
  const fields = el(
    "div.group",
    el(
      "div.columns",
      field("agent", "Agent", { code: true, placeholder: "Default" }),
      field("reviewer", "Reviewer", { code: true, placeholder: "Default" }),
      field("max_rounds", "Rounds a turn", { type: "number", min: 0, placeholder: 3 }),
    ),
    field("protect", "Protected paths", {
      rows: 2,
      code: true,
      hint: "Globs that no run may change, one a line.",
    }),
    field("plan_approval", "I approve plans myself", { type: "checkbox" }),
    field("isolated", "Work in a clone", { type: "checkbox" }),
    field("setup", "Setup", {
      rows: 2,
      code: true,
      hint: "A clone has no installed packages. These commands run once in it, one a line.",
    }),
  );
  return el("details", el("summary", "More options"), fields);
}

const sessionOf = (values) => ({
  workspace: values.workspace.trim(),
  checks: lines(values.checks),
  protect: lines(values.protect),
  agent: values.agent.trim() || null,
  reviewer: values.reviewer.trim() || null,
  max_rounds: numberOrNull(values.max_rounds),
  plan_approval: values.plan_approval ? "human" : null,
  isolated: values.isolated || null,
  setup: lines(values.setup),
});

async function start(values) {
  const options = sessionOf(values);
  const isRetry = isSame(halfStarted?.options, options);
  const id = isRetry ? halfStarted.id : (await post("/sessions", options)).id;
  halfStarted = { options, id };
  try {
    if (values.as_goal) await post(`/sessions/${id}/goals`, { intent: values.prompt, ...goalOf(values) });
    else await post(`/sessions/${id}/turns`, { prompt: values.prompt, plan: values.plan });
  } catch (problem) {
    if (problem.isRefusal) {
      halfStarted = null;
      // Leave no empty session behind. After a retry it may not be empty.
      if (!isRetry) await request("DELETE", `/sessions/${id}`).catch(() => {});
    }
    throw problem;
  }
  halfStarted = null;
  return id;
}
