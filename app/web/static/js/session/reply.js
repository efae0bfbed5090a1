// The box that sends a turn, under the question if there is one.
import { post, startAfresh } from "../base/api.js";
import { el, refill } from "../base/dom.js";
import { Form, field, submitButton } from "../base/form.js";
import { actionButton } from "../base/notices.js";
import { prose } from "../base/prose.js";

export function replyBox(sessionId, onSent) {
  const turns = `/sessions/${sessionId}/turns`;
  let lastSent = "";
  let drafting = false;
  const dismiss = actionButton("Dismiss the question", async () => {
    await post(`/sessions/${sessionId}/cancel`);
    box.focus();
    onSent();
  });
  const question = el("section.question", { "aria-label": "Why you are needed", tabindex: 0, hidden: true });
  const form = new Form(
    { draft: `reply ${sessionId}`, submit },
    field("prompt", "Reply", {
      rows: 1,
      required: true,
      hideLabel: true,
      "aria-keyshortcuts": "Control+Enter",
    }),
    el("div.actions", field("plan", "Plan first", { type: "checkbox" }), submitButton("Send")),
  );
  const box = form.control("prompt");
  if (!box.value) form.set({ plan: false }); // a saved tick alone may be from planning that has ended
  box.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.node.requestSubmit();
  });
  // Once a reply is taken out of the box, typing it again is no retry.
  box.addEventListener("input", () => box.value.startsWith(lastSent) || startAfresh(turns));

  async function submit({ prompt, plan }) {
    lastSent = prompt;
    await post(turns, { prompt, plan });
    form.removeSent("prompt", prompt);
    drafting = plan;
    onSent();
  }

  function show(session) {
    const reason = session.pending_plan ? null : session.attention;
    question.hidden = !reason;
    // An answer must not end plan mode unasked.
    if (session.drafting !== drafting) form.set({ plan: session.drafting });
    drafting = session.drafting;
    refill(question, reason, () => reason && [el("p.label", "Needs you"), prose(reason), dismiss]);
    dismiss.textContent = session.goal_id ? "Leave the goal paused" : "Dismiss the question";
    dismiss.hidden = session.status !== "needs_human"; // or it would cancel the answer
    if (session.pending_plan) box.placeholder = "Drop the plan and reply…";
    else box.placeholder = session.turn_id ? "Queue the next turn…" : "Reply to the agent…";
  }

  function takeOver(text) {
    form.set({ prompt: [box.value, text].filter(Boolean).join("\n\n") });
  }

  return { node: el("div.reply", question, form.node), show, takeOver };
}
