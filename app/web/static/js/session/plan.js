// The pending plan, to accept or send back.
import { post } from "../base/api.js";
import { el, fill } from "../base/dom.js";
import { Form, field, submitButton } from "../base/form.js";
import { notify, speak } from "../base/notices.js";
import { prose } from "../base/prose.js";

const REPLACED = "A newer plan has replaced the one that you were reading.";
const OLD_FEEDBACK = " Your feedback is still in the box, unsent.";

/** Feedback whose plan has gone is handed to `onOrphaned`. */
export function planCard(sessionId, { onAppeared, onDecided, onOrphaned }) {
  let plan = null;
  let latest = null;
  let settledGeneration = 0;
  const text = el("div");
  const reject = submitButton("Reject", "plain", "reject");
  const form = new Form(
    { draft: `plan ${sessionId}`, submit, settled: draw },
    field("feedback", "Feedback", {
      rows: 2,
      placeholder: "Optional. The agent gets it with either answer.",
    }),
    el("div.actions", reject, submitButton("Accept plan", "primary", "accept")),
  );
  const node = el(
    "section.plan",
    { "aria-label": "Pending plan", hidden: true },
    el("h2", "Plan to review"),
    text,
    form.node,
  );
  form.node.addEventListener("input", draw);

  async function submit({ feedback }, decision) {
    const { generation } = plan;
    try {
      await post(`/sessions/${sessionId}/plan/${decision}`, { generation, feedback });
      form.removeSent("feedback", feedback);
      speak(`Plan ${decision}ed`);
    } catch (problem) {
      if (problem.status !== 409) throw problem;
      notify("That plan was already decided, so your answer was not applied.");
    }
    settledGeneration = generation;
    onDecided();
  }

  function draw() {
    if (form.busy) return;
    const before = plan?.generation;
    plan = latest?.generation > settledGeneration ? latest : null;
    const { feedback } = form.values;
    node.hidden = !plan;
    if (plan && plan.generation !== before) {
      fill(text, prose(plan.text));
      onAppeared();
      if (before > settledGeneration) notify(REPLACED + (feedback.trim() ? OLD_FEEDBACK : ""));
    }
    reject.textContent = feedback.trim() ? "Send back" : "Reject";
    if (!plan && feedback.trim()) {
      onOrphaned(feedback);
      form.reset();
      notify("That plan was already decided. Your feedback is now in the reply box, unsent.");
    }
  }

  function show(session) {
    latest = session.pending_plan;
    draw();
  }

  return { node, show };
}
