// The box that sends a turn, under the question if there is one.
import { request } from "../base/api.js";
import { el, refill } from "../base/dom.js";
import { Form, field, submitButton } from "../base/form.js";
import { notify } from "../base/notices.js";
import { message } from "../base/prose.js";
import { statusOf } from "../base/words.js";
import { dismissButton } from "../dismissal.js";

export const replyDraft = (sessionId) => `reply ${sessionId}`;

/** `waysOn(session)` gives more buttons for the question. `asking()` gives a subgoal that asks it. */
export function replyBox(sessionId, { onSent, reload, waysOn, asking }) {
  const path = `/sessions/${sessionId}`;
  let drafting = false;
  let approval = null;
  let answered = null; // the subgoal that a reply goes to
  const question = el("section.question", { "aria-label": "Why you are needed", tabindex: 0, hidden: true });
  const ownApproval = field("plan_approval", "I approve plans myself", { type: "checkbox" });
  const form = new Form(
    { draft: replyDraft(sessionId), submit, delivered, finished: reload },
    field("prompt", "Reply", {
      rows: 1,
      required: true,
      hideLabel: true,
      "aria-keyshortcuts": "Control+Enter",
    }),
    el("div.actions", field("plan", "Plan first", { type: "checkbox" }), ownApproval, submitButton("Send")),
  );
  const box = form.control("prompt");
  if (!box.value) form.set({ plan: false }); // a saved tick alone may be from planning that has ended
  box.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.node.requestSubmit();
  });
  form.node.addEventListener("change", offerApproval);
  offerApproval();

  function offerApproval() {
    ownApproval.hidden = !form.values.plan;
  }

  async function submit({ prompt, plan, plan_approval: isOwn }) {
    const chosen = isOwn ? "human" : "auto";
    if (plan && chosen !== approval) await request("PATCH", path, { body: { plan_approval: chosen } });
    await form.deliver(`/sessions/${answered?.session_id ?? sessionId}/turns`, { prompt, plan });
  }

  function delivered({ body }) {
    form.removeSent("prompt", body.prompt);
    if (box.value) notify("Your message has arrived. What is in the box now has not been sent.");
    drafting = body.plan;
    onSent();
  }

  async function show(session) {
    const isNeeded = session.stage === "needs_you" && !session.pending_plan;
    question.hidden = !isNeeded;
    refill(question, isNeeded && session, () => isNeeded && describeNeed(session));
    // An answer must not end plan mode unasked.
    if (session.drafting !== drafting) form.set({ plan: session.drafting });
    if (session.plan_approval !== approval) form.set({ plan_approval: session.plan_approval === "human" });
    [drafting, approval] = [session.drafting, session.plan_approval];
    offerApproval();
    answered = session.cause === "subgoal_asks" ? asking() : null;
    if (answered) box.placeholder = `Answer subgoal ${answered.number}…`;
    else if (session.pending_plan) box.placeholder = "Drop the plan and reply…";
    else box.placeholder = session.turn_id ? "Queue the next turn…" : "Reply to the agent…";
    await form.settle();
  }

  function describeNeed(session) {
    const onDismissed = () => {
      box.focus();
      reload();
    };
    const label = session.cause === "question" ? "Dismiss the question" : "Dismiss";
    return [
      el("div.reason", el("p.label", statusOf(session)[0]), session.attention && message(session.attention)),
      el(
        "div.buttons",
        waysOn(session),
        dismissButton(session.goal_id ? "Leave the goal paused" : label, session, onDismissed),
      ),
    ];
  }

  /** Adds text to the box. With the focus, typing goes on at its end. */
  function takeOver(text, withFocus) {
    form.set({ prompt: [box.value, text].filter(Boolean).join("\n\n") });
    if (withFocus) box.focus();
  }

  return { node: el("div.reply", question, form.node), show, takeOver };
}
