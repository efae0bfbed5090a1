// Deleting a session, and saying what becomes of its work.
import { goTo } from "../base/address.js";
import { JOB_PATIENCE_MS, request } from "../base/api.js";
import { askFirst } from "../base/dialog.js";
import { el } from "../base/dom.js";

/** `branch` is where a clone's latest commit was handed back to, if anywhere. */
export function confirmDeletion(session, branch) {
  const onDone = () => goTo({});

  async function remove(force) {
    try {
      await request("DELETE", `/sessions/${session.id}?force=${force}`, { patienceMs: JOB_PATIENCE_MS });
    } catch (problem) {
      if (force || problem.status !== 409) throw problem;
      return () => insist(problem.message);
    }
  }

  const insist = (objection) =>
    askFirst(
      { title: "The session was not deleted", action: "Delete anyway", submit: () => remove(true), onDone },
      objection,
      "Deleting it anyway stops its work, and destroys whatever only it holds.",
    );

  askFirst(
    { title: "Delete this session?", action: "Delete", submit: () => remove(false), onDone },
    "Its timeline and snapshots are deleted, so its turns can no longer be rolled back.",
    whereWorkStays(session, branch),
  );
}

function whereWorkStays({ isolated, workspace }, branch) {
  if (!isolated) return "Your own folder stays as it is.";
  if (!branch) return "Its clone is deleted too. None of its work is on a branch elsewhere.";
  return [
    "Its clone is deleted too. The work stays on the branch ",
    el("code", branch),
    " in ",
    el("code", workspace),
    ", where you can still merge it.",
  ];
}
