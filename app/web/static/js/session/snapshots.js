// What the timeline says of snapshots.
import { el } from "../base/dom.js";

const WHY = { large: "too large to keep", unreadable: "unreadable", changing: "changes as it is read" };

export function notKeptView({ paths, count }) {
  const line = ({ path, why, read_only: readOnly }) =>
    el(
      "p",
      el("code", path),
      ` (${WHY[why]}): ${readOnly ? "read-only for the agent" : "the agent can change it"}`,
    );
  return el(
    "div.note.warn",
    el("p.label", "No snapshot holds these, so a rollback cannot restore them"),
    ...paths.map(line),
    count > paths.length && el("p", `and ${count - paths.length} more`),
  );
}

export const snapshotProgress = ({ done_bytes: done, total_bytes: total }) =>
  `Taking a snapshot of the folder: ${Math.floor((100 * done) / Math.max(total, 1))}%`;
