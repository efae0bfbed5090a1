// Messages that belong to no form.
import { Problem } from "./api.js";
import { button, el, fill } from "./dom.js";

export function notify(text) {
  fill(document.getElementById("notice"), el("p", text), button("Dismiss", clearNotice));
}

export function clearNotice() {
  fill(document.getElementById("notice"));
}

/** For screen readers only. */
export function speak(text) {
  document.getElementById("spoken").textContent = text;
}

/** A button that ignores presses while its action runs, and reports a problem as a notice. */
export function actionButton(label, action, look) {
  const node = button(label, press, look);
  async function press() {
    if (node.ariaDisabled) return;
    node.ariaDisabled = "true"; // `disabled` would drop the keyboard's focus
    clearNotice();
    try {
      await action();
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      notify(error.message);
    } finally {
      node.ariaDisabled = null;
    }
  }
  return node;
}
