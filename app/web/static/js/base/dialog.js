// Modal dialogs. The browser holds the focus inside one, and gives it back afterwards.
import { button, el } from "./dom.js";
import { Form, submitButton } from "./form.js";

/**
 * The dialog stays open, with the problem shown, until `submit` succeeds. Then comes the step that `submit`
 * returned, or else `onDone`. `action` is a button's label, or several labels by value.
 */
export function openDialog({ title, action, look, draft, initial, submit, onDone }, ...content) {
  function finish(nextStep = onDone) {
    if (!dialog.open) return;
    form.reset();
    dialog.close();
    nextStep?.();
  }
  const choices = Object.entries(typeof action === "string" ? { only: action } : action);
  const actions = el(
    "div.actions",
    button("Close", () => dialog.close()),
    choices.map(([value, label], index) => submitButton(label, index ? "primary" : look, value)),
  );
  const form = new Form(
    { draft, initial, submit: (...given) => submit(...given).then(finish), delivered: () => finish() },
    el("h2", title),
    content,
    actions,
  );
  const dialog = el("dialog", { "aria-label": title, onclose: () => dialog.remove() }, form.node);
  document.getElementById("page").append(dialog);
  dialog.showModal();
}

export function askFirst({ title, action, submit, onDone }, ...consequences) {
  openDialog(
    { title, action, look: "danger", submit, onDone },
    consequences.map((each) => el("p", each)),
  );
}
