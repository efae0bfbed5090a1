// The little Markdown that makes an agent's text readable. It makes no links or images: they would not be inert.
import { el } from "./dom.js";

const FORMATTED_CHARS = 40_000;
const INLINE = /(`[^`\n]{1,300}`|\*\*[^*\n]{1,300}\*\*)/;
const HEADING = /^#{1,6} +/;
const ITEM = /^( *)([-*]|\d{1,3}[.)]) +/;

export function prose(text) {
  if (text.length > FORMATTED_CHARS) return el("div.prose", el("p", text));
  const parts = text.split(/^ {0,8}```[^`\n]*$/m);
  return el(
    "div.prose",
    parts.map((part, index) => (index % 2 ? output(part.replace(/^\n/, "")) : blocks(part))),
  );
}

export const output = (text) => el("pre", { tabindex: 0 }, text.trimEnd());

function blocks(text) {
  const nodes = [];
  let paragraph = [];
  const endParagraph = () => {
    if (paragraph.length) nodes.push(el("p", inline(paragraph.join("\n"))));
    paragraph = [];
  };
  for (const line of text.split("\n")) {
    const block = HEADING.test(line) ? el("p.heading", inline(line.replace(HEADING, ""))) : listItem(line);
    if (block || !line.trim()) endParagraph();
    else paragraph.push(line);
    if (block) nodes.push(block);
  }
  endParagraph();
  return nodes;
}

function listItem(line) {
  const [lead, indent, marker] = line.match(ITEM) ?? [];
  if (!lead) return null;
  const sign = el("span.marker", marker.length > 1 ? marker : "•");
  return el(indent ? "p.item.nested" : "p.item", sign, el("span", inline(line.slice(lead.length))));
}

function inline(text) {
  return text.split(INLINE).map((piece, index) => {
    if (index % 2 === 0) return piece;
    return piece.startsWith("`") ? el("code", piece.slice(1, -1)) : el("strong", piece.slice(2, -2));
  });
}
