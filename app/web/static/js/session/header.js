// A session's title, status, tabs and cancel button.
import { linkTo } from "../base/address.js";
import { post } from "../base/api.js";
import { badge, el, refill } from "../base/dom.js";
import { actionButton, speak } from "../base/notices.js";
import { setPageName } from "../base/title.js";
import { dotted, folderOf, statusOf, titleOf } from "../base/words.js";

export const TABS = {
  report: "Report",
  timeline: "Timeline",
  changes: "Changes",
  details: "Details",
};

export function sessionHeader(sessionId, onCancelled) {
  const title = el("h1", { tabindex: -1 }, "Session");
  const facts = el("p.facts");
  const cancel = actionButton("Cancel", async () => {
    await post(`/sessions/${sessionId}/cancel`);
    title.focus();
    onCancelled();
  });
  cancel.hidden = true;
  const tabs = Object.entries(TABS).map(([view, label]) =>
    el("a", { href: linkTo({ session: sessionId, view }), "data-view": view }, label),
  );
  const node = el("header.heading", title, facts, cancel, el("nav.tabs", { "aria-label": "Session" }, tabs));
  let status = null;

  function show(session) {
    const about = dotted(folderOf(session), session.agent, !session.sandbox && "no sandbox");
    refill(title, session.title, () => titleOf(session));
    refill(facts, [statusOf(session), about], () => [
      badge(statusOf(session)),
      el("span.meta", about),
      session.parent_id && el("a", { href: linkTo({ session: session.parent_id }) }, "Part of a split goal"),
    ]);
    setPageName(titleOf(session));
    cancel.hidden = session.status !== "running" && session.status !== "waiting";
    if (status && status !== session.status) speak(dotted(statusOf(session)[0], session.attention));
    status = session.status;
  }

  function select(view) {
    for (const tab of tabs) tab.ariaCurrent = tab.dataset.view === view ? "page" : null;
  }

  return { node, show, select };
}
