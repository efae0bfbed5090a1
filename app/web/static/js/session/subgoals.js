// A split goal's subgoals: how each stands, with a link to its session.
import { linkTo } from "../base/address.js";
import { badge, el, refill } from "../base/dom.js";
import { excerpt } from "../base/prose.js";
import { count, dotted, SUBGOAL_STATE } from "../base/words.js";

export function subgoalsCard() {
  const node = el("section.subgoals", { "aria-label": "Subgoals", hidden: true });

  function show(goal) {
    const subgoals = goal?.subgoals ?? [];
    const landed = subgoals.filter((each) => each.state === "landed").length;
    node.hidden = subgoals.length === 0;
    const rows = subgoals.map(({ usage, ...shown }) => shown); // spend alone must not take the focus away
    refill(node, rows, () => [
      el("h2", "Subgoals", el("span.meta", `${landed} of ${subgoals.length} landed`)),
      el("ol", rows.map(row)),
    ]);
  }

  return { node, show };
}

function row({ number, intent, state, reason, after, session_id: session, ...done }) {
  const title = `${number}. ${excerpt(intent)}`;
  const facts = dotted(
    !session && after.length > 0 && `after ${after.join(", ")}`,
    done.turns_taken > 0 && count(done.turns_taken, "turn"),
    state === "landed" && `${count(done.files_changed, "file")} changed`,
  );
  return el(
    "li",
    session ? el("a", { href: linkTo({ session }) }, title) : el("span", title),
    badge(SUBGOAL_STATE[state]),
    facts && el("span.meta", facts),
    reason && el("span.meta", excerpt(reason)),
  );
}

export const firstIn = (goal, state) => goal?.subgoals.find((each) => each.state === state);

/** A link to the first subgoal that holds its family up. */
export function linkToStuck(goal) {
  const stuck = firstIn(goal, "asks") ?? firstIn(goal, "stopped");
  return (
    stuck && el("a.button", { href: linkTo({ session: stuck.session_id }) }, `Open subgoal ${stuck.number}`)
  );
}
