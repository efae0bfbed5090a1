// Asking for a rollback, and for its undoing.
import { goTo } from "../base/address.js";
import { JOB_PATIENCE_MS } from "../base/api.js";
import { askFirst } from "../base/dialog.js";

export function confirmRollback(sessionId, { id, number, origin }) {
  const isUndo = origin === "rollback";
  const onDone = () => goTo({ session: sessionId, view: "timeline" });
  const rollBack = (form, conflicts) =>
    form.deliver(
      `/sessions/${sessionId}/rollback`,
      { turn_id: id, conflicts },
      { patienceMs: JOB_PATIENCE_MS },
    );

  async function submit(_, form) {
    try {
      await rollBack(form, "refuse");
    } catch (problem) {
      const clash = problem.errors?.find(({ field }) => field === "conflicts");
      if (!clash) throw problem;
      return () => askAboutOwnEdits(clash.message);
    }
  }

  const askAboutOwnEdits = (clash) =>
    askFirst(
      {
        title: "Your own edits are in the way",
        action: { overwrite: "Overwrite my edits", keep: "Keep those files" },
        submit: (_, form, conflicts) => rollBack(form, conflicts),
        onDone,
      },
      clash,
      "Either way the other files are rolled back, and you can undo it.",
    );

  askFirst(
    {
      title: isUndo ? "Undo the rollback?" : `Roll back to before turn ${number}?`,
      action: isUndo ? "Undo" : "Roll back",
      submit,
      onDone,
    },
    isUndo
      ? "The files return to how they were before the rollback."
      : `What turn ${number} and every later turn wrote is reverted. You can undo that.`,
  );
}
