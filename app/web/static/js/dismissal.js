import { post } from "./base/api.js";
import { actionButton } from "./base/notices.js";

/** It names the session as the user sees it, so a stale page cannot dismiss what came later. */
export const dismissButton = (label, session, onDone, look) =>
  actionButton(
    label,
    () => post(`/sessions/${session.id}/dismiss`, { last_turn: session.last_turn }).finally(onDone),
    look,
  );
