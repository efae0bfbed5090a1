// Where the work of a session in a clone goes, and how to get it.
import { el, refill } from "../base/dom.js";

export function cloneCard() {
  const advice = el("p");
  const node = el("section", { "aria-label": "Clone", hidden: true }, el("h2", "Clone"), advice);

  function show(session) {
    node.hidden = !session.isolated;
    refill(advice, session.id, () => wayBack(session));
  }

  return { node, show };
}

function wayBack({ id, workspace, push }) {
  if (workspace.startsWith("/")) {
    const take = el("code", `autopilot take ${id.slice(0, 8)}`);
    const send = el("code", `autopilot pr ${id.slice(0, 8)}`);
    return [
      "The agent works in a clone. ",
      take,
      " brings its work into your folder, and ",
      send,
      " sends it for review.",
    ];
  }
  return push
    ? "Each turn's commit is pushed to the branch that the turn names."
    : "Nothing is pushed. Download the work as a patch, under Changes.";
}
