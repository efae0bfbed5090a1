// What the session was created with, and the way to delete it.
import { goTo } from "../base/address.js";
import { request } from "../base/api.js";
import { askFirst } from "../base/dialog.js";
import { button, el, refill } from "../base/dom.js";

export function settingsCard(sessionId) {
  const facts = el("dl");
  const remove = () =>
    askFirst(
      "Delete this session?",
      "Its timeline, snapshots and clone are deleted. Your own folder stays as it is.",
      "Delete",
      async () => {
        await request("DELETE", `/sessions/${sessionId}`);
        goTo({});
      },
    );
  const node = el(
    "details",
    el("summary", el("h2", "Settings")),
    el("div.group", facts, button("Delete session", remove)),
  );

  function show(session) {
    const rows = [
      ["Id", session.id],
      ["Workspace", session.workspace],
      ["Works in", session.isolated ? "a clone" : "the folder itself"],
      ["Agent", session.agent],
      ["Reviewer", session.autopilot ? session.reviewer : "none"],
      ["Rounds", session.max_rounds],
      ["Plans", `approved by ${session.plan_approval === "human" ? "you" : "the reviewer"}`],
      ["Protected", session.protect.join("\n") || "nothing"],
      ["Sandbox", session.sandbox ? "on" : "off"],
      ...Object.entries(session.metadata),
    ];
    refill(facts, rows, () => rows.map(([name, value]) => [el("dt", name), el("dd", String(value))]));
  }

  return { node, show };
}
