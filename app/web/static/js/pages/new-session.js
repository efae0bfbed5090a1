// A new session, with its first turn or its goal.
import { goTo } from "../base/address.js";
import { amountIn, COUNT } from "../base/amounts.js";
import { get, request } from "../base/api.js";
import { newKey, receiptFor } from "../base/delivery.js";
import { el, fill } from "../base/dom.js";
import { Form, field, lines, saveDraft, submitButton, typedSince } from "../base/form.js";
import { refresher } from "../base/refresher.js";
import { tabStorage } from "../base/storage.js";
import { setPageName } from "../base/title.js";
import { isSame } from "../base/values.js";
import { goalFields, goalOf } from "../goal-fields.js";
import { RELOAD_GAP_MS } from "../overview.js";
import { replyDraft } from "../session/reply.js";

// The request for a session that has no turn yet. Trying again goes on with that session.
const EMPTY_SESSION = "empty session";

export function newSessionPage(overview) {
  setPageName("New session");
  const known = el("datalist", { id: "workspaces" });
  const forGoal = el("fieldset.group", el("legend.unseen", "Goal"), goalFields());
  const planFirst = field("plan", "Plan first", {
    type: "checkbox",
    hint: "The agent starts read-only and submits a plan.",
  });
  const form = new Form(
    { draft: "new session", submit: start, delivered, finished: () => refresh.soon() },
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
    field("guards", "Guards", {
      rows: 1,
      code: true,
      hint: "Commands that must get no worse, such as a suite in which some tests fail already.",
    }),
    field("no_checks", "Do not look for the tests", {
      type: "checkbox",
      hint: "With no check, guard or .autopilot.toml, the project's test command is found and used as a guard.",
    }),
    field("as_goal", "Pursue it as a goal", {
      type: "checkbox",
      hint: "Keep going, turn after turn, until a judge is satisfied.",
    }),
    forGoal,
    planFirst,
    field("plan_approval", "I approve plans myself", {
      type: "checkbox",
      hint: "Otherwise the reviewer may accept a plan, and the work goes on without you.",
    }),
    moreOptions(),
    el("div.actions", submitButton("Start")),
  );

  function delivered({ path, body }) {
    const [, , id] = path.split("/");
    const unsent = typedSince(body.prompt ?? body.intent, form.values.prompt);
    if (unsent) saveDraft(replyDraft(id), { prompt: unsent });
    tabStorage.set(EMPTY_SESSION, null);
    form.reset();
    if (form.node.isConnected) goTo({ session: id, view: "timeline" });
  }

  function showFieldsThatApply() {
    planFirst.hidden = form.values.as_goal;
    forGoal.hidden = forGoal.disabled = !form.values.as_goal;
  }

  const refresh = refresher(RELOAD_GAP_MS, async (signal) => {
    await form.settle();
    if (known.children.length) return;
    const { items } = await get("/workspaces", signal);
    fill(
      known,
      items.map((value) => el("option", { value })),
    );
  });

  function close() {
    overview.onChange = null;
    refresh.stop();
  }

  overview.onChange = refresh.soon;
  form.node.addEventListener("change", showFieldsThatApply);
  showFieldsThatApply();
  return { node: el("div.scroller", el("div.sheet.medium", el("div.card", form.node))), close };
}

function moreOptions() {
  const fields = el(
    "div.group",
    el(
      "div.columns",
      field("agent", "Agent", { code: true, placeholder: "Default" }),
      field("model", "Model", { code: true, placeholder: "Default" }),
      field("effort", "Effort", { code: true, placeholder: "Default" }),
    ),
    el(
      "div.columns",
      field("reviewer", "Reviewer", { code: true, placeholder: "Default" }),
      field("max_rounds", "Rounds a turn", { inputmode: "numeric", placeholder: 3 }),
    ),
    field("protect", "Protected paths", {
      rows: 2,
      code: true,
      hint: "Globs that no run may change, one a line.",
    }),
    field("waive", "Waived tests", {
      rows: 2,
      code: true,
      hint: "Globs of test files whose expectations the work may change, one a line.",
    }),
    field("network", "Hosts", {
      rows: 2,
      code: true,
      hint: "More hosts that the sandbox may reach, one a line: HOST, HOST:PORT, *.DOMAIN or all.",
    }),
    field("isolated", "Work in a clone", { type: "checkbox" }),
    field("setup", "Setup", {
      rows: 2,
      code: true,
      hint: "A clone has no installed packages. These commands run once in it, one a line. Left empty, they follow from the lock file.",
    }),
  );
  return el("details", el("summary", "More options"), fields);
}

// What is left empty is left out, so that the project's own settings apply.
const linesOrNull = (text) => (text.trim() ? lines(text) : null);

const sessionOf = (values) => ({
  workspace: values.workspace.trim(),
  checks: linesOrNull(values.checks),
  guards: linesOrNull(values.guards),
  discover: !values.no_checks,
  waive: linesOrNull(values.waive),
  protect: linesOrNull(values.protect),
  network: linesOrNull(values.network),
  agent: values.agent.trim() || null,
  model: values.model.trim() || null,
  effort: values.effort.trim() || null,
  reviewer: values.reviewer.trim() || null,
  max_rounds: amountIn(values, "max_rounds", COUNT),
  plan_approval: values.plan_approval ? "human" : null,
  isolated: values.isolated || null,
  setup: linesOrNull(values.setup),
});

async function start(values, form) {
  const [work, body] = values.as_goal
    ? ["goals", { intent: values.prompt, ...goalOf(values) }]
    : ["turns", { prompt: values.prompt, plan: values.plan }];
  const { id } = await createSession(sessionOf(values));
  try {
    await form.deliver(`/sessions/${id}/${work}`, body);
  } catch (problem) {
    if (problem.isRefusal) await discardEmptySession();
    throw problem;
  }
}

async function createSession(body) {
  let creation = tabStorage.get(EMPTY_SESSION);
  if (!isSame(creation?.body, body)) {
    await discardEmptySession();
    creation = { path: "/sessions", body, key: newKey() };
    tabStorage.set(EMPTY_SESSION, creation);
  }
  return request("POST", creation.path, creation);
}

async function discardEmptySession() {
  const creation = tabStorage.get(EMPTY_SESSION);
  const id = creation && (await receiptFor(creation)).id;
  if (id && (await get(`/sessions/${id}`)).last_turn === 0) await request("DELETE", `/sessions/${id}`);
  tabStorage.set(EMPTY_SESSION, null);
}
