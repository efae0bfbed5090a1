// First what needs a person, then all sessions.
import { linkTo } from "../base/address.js";
import { arrange, badge, button, el, refill } from "../base/dom.js";
import { setPageName } from "../base/title.js";
import { signOut } from "../base/token.js";
import { ago, dotted, folderOf, statusOf, titleOf } from "../base/words.js";

const EXCERPT_CHARS = 400;

export function homePage(overview) {
  setPageName("");
  const needed = sessionList("needs", "Nothing needs you.", neededCard);
  const all = sessionList("rows", "No sessions yet. Start one with “New session”.", row);
  const more = button("Show more sessions", overview.showMore, "more");
  more.hidden = true;

  overview.onChange = () => {
    needed.show(overview.needed);
    all.show(overview.sessions);
    more.hidden = !overview.hasMore;
  };
  if (overview.sessions) overview.onChange();
  overview.reload();

  const sheet = el(
    "div.sheet",
    el("h1.unseen", { tabindex: -1 }, "Sessions"),
    el("section", { "aria-label": "Needs you" }, el("h2", "Needs you"), needed.nodes),
    el("section", { "aria-label": "All sessions" }, el("h2", "All sessions"), all.nodes, more),
    el(
      "footer",
      el("a", { href: "/docs" }, "API reference"),
      button("Sign out", () => signOut(), "link"),
    ),
  );
  return { node: el("div.scroller", sheet), close: () => (overview.onChange = null) };
}

function sessionList(look, emptyText, describe) {
  const node = el(`ul.${look}`);
  const empty = el("p.empty", "Loading…");
  let items = new Map();

  function show(sessions) {
    const newItem = ({ id }) => el("li", el("a", { href: linkTo({ session: id }) }));
    items = new Map(sessions.map((session) => [session.id, items.get(session.id) ?? newItem(session)]));
    for (const session of sessions) {
      refill(items.get(session.id).firstChild, [session, ago(session.updated_at)], () => describe(session));
    }
    arrange(node, [...items.values()]);
    empty.hidden = sessions.length > 0;
    empty.textContent = emptyText;
  }

  return { nodes: [node, empty], show };
}

function neededCard(session) {
  const plan = session.pending_plan;
  const text = (plan?.text ?? session.attention ?? "").slice(0, EXCERPT_CHARS);
  const kind = plan ? "Plan to review" : session.goal_id ? "Goal paused" : "Question";
  return [
    el("strong.title", titleOf(session)),
    badge([kind, "warn"]),
    el("span.excerpt", plan ? text.replace(/^#+ (.*)/gm, "$1:").replace(/`|\*\*/g, "") : text),
    el("span.meta", dotted(folderOf(session), session.agent, ago(session.updated_at))),
  ];
}

function row(session) {
  return [
    el("span.title", titleOf(session)),
    badge(statusOf(session)),
    el(
      "span.meta",
      dotted(folderOf(session), session.agent, session.goal_id && "goal", ago(session.updated_at)),
    ),
  ];
}
