// Markdown on the page. It makes no links or images: they would not be inert.
import { el, fold } from "./dom.js";
import { readBlocks, readSpans } from "./markdown.js";
import { count } from "./words.js";

const FORMATTED_CHARS = 200_000;
const UNFOLDED_LINES = 3;

export const output = (text) => el("pre", { tabindex: 0 }, text.trimEnd());

/** What an agent, a model or the user wrote. */
export const prose = (text) => render(text, {});

/** A message of the service's. The output that it quotes is folded, since its check shows that too. */
export const message = (text) => render(text, { foldsOutput: true });

/** A document of the service's, whose headings are the page's own. */
export const article = (text) => render(text, { isOwn: true });

/** The words alone, for a line or two in a list. */
export function excerpt(text) {
  const words = (spans) =>
    spans.map((span) => span.code ?? (span.strong ? words(span.strong) : span)).join("");
  return readBlocks(text.slice(0, 1000))
    .filter(({ kind }) => kind !== "code" && kind !== "table")
    .map((block) => words(readSpans(block.text, false)) + (block.kind === "heading" ? ":" : ""))
    .join(" ");
}

function render(text, { foldsOutput, isOwn }) {
  if (text.length > FORMATTED_CHARS) return el("div.prose", el("p", text));
  const inline = (source) => spansView(readSpans(source, isOwn));
  const views = {
    paragraph: (block) => el("p", inline(block.text)),
    heading: (block) => el(isOwn ? "h2" : "p.heading", inline(block.text)),
    item: ({ isNested, marker, text: words }) =>
      el(
        isNested ? "p.item.nested" : "p.item",
        el("span.marker", marker.length > 1 ? marker : "•"),
        el("span", inline(words)),
      ),
    code: (block) => (foldsOutput ? foldedOutput(block.text) : output(block.text)),
    table: (block) => tableView(block, inline),
  };
  return el(
    "div.prose",
    readBlocks(text).map((block) => views[block.kind](block)),
  );
}

const spansView = (spans) =>
  spans.map((span) => {
    if (span.code) return el("code", span.code);
    return span.strong ? el("strong", spansView(span.strong)) : span;
  });

function foldedOutput(text) {
  const lines = text.trimEnd().split("\n").length;
  return lines > UNFOLDED_LINES ? fold("step", count(lines, "line"), () => output(text)).node : output(text);
}

function tableView({ head, rows, atRight }, inline) {
  const row = (tag, cells) =>
    el(
      "tr",
      cells.map((cell, index) => el(atRight[index] ? `${tag}.number` : tag, inline(cell))),
    );
  const body = rows.map((cells) => row("td", cells));
  return el("div.table", { tabindex: 0 }, el("table", el("thead", row("th", head)), el("tbody", body)));
}
