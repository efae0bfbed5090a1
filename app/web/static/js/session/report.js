// The session's report, as the service writes it.
import { get } from "../base/api.js";
import { el, refill } from "../base/dom.js";
import { actionButton, notify } from "../base/notices.js";
import { article } from "../base/prose.js";

export function reportPanel(sessionId) {
  let markdown = "";
  const text = el("article", el("p.muted", { role: "status" }, "Loading the report…"));
  const copy = actionButton("Copy as Markdown", () =>
    navigator.clipboard.writeText(markdown).then(
      () => notify("The report is on the clipboard."),
      () => notify("The browser refused to copy it."),
    ),
  );
  copy.hidden = true;

  async function load(signal) {
    markdown = await (await get(`/sessions/${sessionId}/report`, signal)).text();
    refill(text, markdown, () => article(markdown));
    copy.hidden = !isSecureContext; // there is no clipboard over plain HTTP
  }

  const sheet = el("div.sheet", el("div.card", text, copy));
  return { node: el("section.scroller.report", { "aria-label": "Report", tabindex: 0 }, sheet), load };
}
