// Modal dialogs. The browser holds the focus inside one, and gives it back afterwards.
import { button, el } from "./dom.js";
import { Form, submitButton } from "./form.js";

/** The dialog stays open, with the problem shown, until `submit` succeeds. */
export function openDialog({ title, action, look, draft, submit }, ...content) {
  const finish = async (values) => {
    await submit(values);
    form.reset();
    dialog.close();
  };
  const actions = el(
    "div.actions",
    button("Close", () => dialog.close()),
    submitButton(action, look),
  );
  const form = new Form({ draft, submit: finish }, el("h2", title), content, actions);
  const dialog = el("dialog", { "aria-label": title, onclose: () => dialog.remove() }, form.node);
  document.getElementById("page").append(dialog);
  dialog.showModal();
}

export function askFirst(title, consequence, action, submit) {
  openDialog({ title, action, look: "danger", submit }, el("p", consequence));
}
