// What the session was created with, and the way to delete it.
import { button, el, refill } from "../base/dom.js";
import { confirmDeletion } from "./deletion.js";

export function settingsCard(transcript) {
  let shown = null;
  const facts = el("dl");
  const remove = () => confirmDeletion(shown, transcript.branch);
  const node = el(
    "details",
    el("summary", el("h2", "Settings")),
    el("div.group", facts, button("Delete session", remove)),
  );

  function show(session) {
    shown = session;
    const withOrigin = (command) =>
      session.project.found.includes(command) ? `${command} (found in the project)` : command;
    const rows = [
      ["Id", session.id],
      ["Workspace", session.workspace],
      ["Works in", session.isolated ? "a clone" : "the folder itself"],
      ["Agent", session.agent],
      ["Model", session.model ?? "the agent's own choice"],
      ...(session.effort ? [["Effort", session.effort]] : []),
      ["Reviewer", session.autopilot ? session.reviewer : "none"],
      ["Rounds", session.max_rounds],
      ["Plans", `approved by ${session.plan_approval === "human" ? "you" : "the reviewer"}`],
      ["Guards", session.guards.map(withOrigin).join("\n") || session.project.problems.join(" ") || "none"],
      ...session.setup.map((command) => ["Setup", withOrigin(command)]),
      ["Waived", session.waive.join("\n") || "nothing"],
      ["Protected", session.protect.join("\n") || "nothing"],
      ["Sandbox", session.sandbox ? "on" : "off"],
      ...(session.network.length ? [["Hosts", session.network.join("\n")]] : []),
      ...Object.entries(session.metadata),
    ];
    refill(facts, rows, () => rows.map(([name, value]) => [el("dt", name), el("dd", String(value))]));
  }

  return { node, show };
}
