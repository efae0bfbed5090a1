// The pending plan, to accept or send back.
import { el, fill, refill } from "../base/dom.js";
import { Form, field, submitButton } from "../base/form.js";
import { notify, speak } from "../base/notices.js";
import { prose } from "../base/prose.js";
import { planVerdict } from "../base/words.js";
import { note } from "./entries.js";

const REPLACED = "A newer plan has replaced the one that you were reading.";
const OLD_FEEDBACK = " Your feedback is still in the box, unsent.";
const MAY_ACCEPT = "It may accept the plan before you answer.";

/** Feedback whose plan has gone is handed to `onOrphaned`, with whether it was being typed. */
export function planCard(sessionId, { onAppeared, onDecided, onOrphaned, reload }) {
  let shown = null;
  let answeredGeneration = 0;
  const text = el("div");
  const verdict = el("div");
  const reject = submitButton("Reject", "plain", "reject");
  const form = new Form(
    { draft: `plan ${sessionId}`, submit, delivered, finished: reload },
    field("feedback", "Feedback", {
      rows: 2,
      placeholder: "Optional. The agent gets it with either answer.",
    }),
    verdict,
    el("div.actions", reject, submitButton("Accept plan", "primary", "accept")),
  );
  const node = el(
    "section.plan",
    { "aria-label": "Pending plan", hidden: true },
    el("h2", "Plan to review"),
    text,
    form.node,
  );
  form.node.addEventListener("input", nameRejection);

  async function submit({ feedback }, _, decision) {
    const { generation } = shown;
    try {
      await form.deliver(`/sessions/${sessionId}/plan/${decision}`, { generation, feedback });
    } catch (problem) {
      if (!problem.concerns?.("generation")) throw problem;
      notify("That plan was already decided, so your answer was not applied.");
      answeredGeneration = generation;
    }
  }

  function delivered({ body }) {
    form.removeSent("feedback", body.feedback);
    answeredGeneration = body.generation;
    node.hidden = true;
    speak("Your answer to the plan has arrived.");
    onDecided();
  }

  function nameRejection() {
    reject.textContent = form.values.feedback.trim() ? "Send back" : "Reject";
  }

  async function show(session) {
    await form.settle(); // the plan may have gone because of an answer of ours
    if (form.busy) return;
    const before = shown?.generation;
    const { feedback } = form.values;
    const isTyping = node.contains(document.activeElement);
    shown = session.pending_plan?.generation > answeredGeneration ? session.pending_plan : null;
    node.hidden = !shown;
    if (shown) showVerdict(shown, session.plan_approval);
    if (shown && shown.generation !== before) {
      fill(text, prose(shown.text));
      onAppeared();
      if (before > answeredGeneration) notify(REPLACED + (feedback.trim() ? OLD_FEEDBACK : ""));
    }
    if (!shown && feedback.trim()) {
      onOrphaned(feedback, isTyping);
      form.reset();
      notify("That plan was already decided. Your feedback is now in the reply box, unsent.");
    }
    nameRejection();
  }

  function showVerdict(plan, approval) {
    const { heading, tone, text: words } = planVerdict(plan);
    const remark = !plan.outcome && approval === "auto" ? MAY_ACCEPT : words;
    refill(verdict, [heading, remark], () => note(tone, heading, remark));
  }

  return { node, show };
}
