// The sessions of one stage, on the home page.
import { linkTo } from "../base/address.js";
import { list } from "../base/api.js";
import { arrange, badge, button, el, refill } from "../base/dom.js";
import { excerpt } from "../base/prose.js";
import { ago, count, dotted, planVerdict, statusOf, titleOf } from "../base/words.js";
import { dismissButton } from "../dismissal.js";

const MORE = 50;

export function sessionList({ stage, title, empty, count: isCounted }, wanted, reload) {
  const total = el("span.meta");
  const rows = el("ul.rows");
  const none = el("p.muted", "Loading…");
  const more = button("Show more", showMore, "more");
  more.hidden = true;
  const node = el(`section.${stage}`, { "aria-label": title }, el("h2", title, total), rows, none, more);
  const self = { node, wanted, load, show };
  let items = new Map();
  let isFiltered = false;

  function load(filters, signal) {
    isFiltered = Object.values(filters).some(Boolean);
    return list("/sessions", { ...filters, stage, count: isCounted, top_level: true }, self.wanted, signal);
  }

  function showMore() {
    self.wanted += MORE;
    reload();
  }

  function show(page, folderNames) {
    items = new Map(page.items.map(({ id }) => [id, items.get(id) ?? newItem(id)]));
    for (const session of page.items) {
      const [link, action] = items.get(session.id).children;
      const about = dotted(
        folderNames.get(session.workspace),
        session.agent,
        session.goal_id && "goal",
        session.family && progressOf(session.family),
        ago(session.updated_at),
      );
      refill(link, [session, about], () => describe(session, about));
      const isFailure = stage === "needs_you" && session.status === "idle";
      refill(
        action,
        isFailure && session.last_turn,
        () => isFailure && dismissButton("Dismiss", session, reload, "link"),
      );
    }
    arrange(rows, [...items.values()]);
    total.textContent = page.total ? page.total.toLocaleString("en") : "";
    none.textContent = isFiltered ? "None match." : empty;
    [none.hidden, more.hidden] = [items.size > 0, !page.hasMore];
  }

  return self;
}

function progressOf({ landed, total, rolled_back: undone, stopped_short: stuck }) {
  const others = [undone && `${undone} rolled back`, stuck && `${stuck} stopped short`].filter(Boolean);
  return [`${landed - undone} of ${count(total, "subgoal")} landed`, ...others].join(", ");
}

const newItem = (id) => el("li", el("a", { href: linkTo({ session: id }) }), el("span.action"));

function describe(session, about) {
  const [doubt, ...others] = session.stage === "working" ? [] : session.doubts;
  const news = newsOf(session);
  return [
    el("span.title", titleOf(session)),
    badge(statusOf(session)),
    news && el("span.excerpt", news),
    doubt &&
      el(
        "span.excerpt.doubt",
        excerpt(doubt.text),
        others.length > 0 && ` And ${count(others.length, "more doubt")}.`,
      ),
    el("span.meta", about),
  ];
}

function newsOf({ stage, pending_plan: plan, attention, detail }) {
  if (stage === "working") return null;
  if (!plan) return excerpt(attention ?? detail);
  const { heading, text } = planVerdict(plan);
  return `${heading}. ${excerpt(text ?? plan.text)}`;
}
