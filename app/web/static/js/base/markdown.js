// Reads the little Markdown that plans, reports and agents' text use, as a list of blocks.

const FENCE = /^( {0,8})(`{3,}(?=[^`]*$)|~{3,})/;
const HEADING = /^#{1,6} +/;
const ITEM = /^( *)([-*+]|\d{1,3}[.)]) +/;
const RULE_CELL = /^:?-+:?$/;

export function readBlocks(text) {
  const lines = text.split(/\r?\n/);
  const blocks = [];
  let paragraph = null;
  for (let at = 0; at < lines.length;) {
    const block = fenceAt(lines, at) ?? tableAt(lines, at) ?? heading(lines[at]) ?? item(lines[at]);
    if (block) blocks.push(block);
    if (block || !lines[at].trim()) paragraph = null;
    else if (paragraph) paragraph.text += `\n${lines[at]}`;
    else {
      paragraph = { kind: "paragraph", text: lines[at] };
      blocks.push(paragraph);
    }
    at += block?.lineCount ?? 1;
  }
  return blocks;
}

function fenceAt(lines, start) {
  const [, indent, fence] = lines[start].match(FENCE) ?? [];
  if (!fence) return null;
  const closing = new RegExp(`^ {0,${indent.length + 3}}${fence}+\\s*$`);
  let end = start + 1;
  while (end < lines.length && !closing.test(lines[end])) end += 1;
  const inside = lines
    .slice(start + 1, end)
    .map((line) => line.slice(line.startsWith(indent) ? indent.length : 0));
  return { kind: "code", text: inside.join("\n"), lineCount: end - start + 1 };
}

function tableAt(lines, start) {
  if (!(lines[start].includes("|") && lines[start + 1]?.includes("|"))) return null;
  const [head, rule] = [cells(lines[start]), cells(lines[start + 1])];
  if (head.length !== rule.length || !rule.every((cell) => RULE_CELL.test(cell))) return null;
  let end = start + 2;
  while (lines[end]?.includes("|")) end += 1;
  const rows = lines.slice(start + 2, end).map(cells);
  const atRight = rule.map((cell) => cell.startsWith("-") && cell.endsWith(":"));
  return { kind: "table", head, rows, atRight, lineCount: end - start };
}

const cells = (line) =>
  line
    .trim()
    .replace(/^\||(?<!\\)\|$/g, "")
    .split(/(?<!\\)\|/)
    .map((cell) => cell.trim().replaceAll("\\|", "|"));

function heading(line) {
  const [lead] = line.match(HEADING) ?? [];
  return lead && { kind: "heading", text: line.slice(lead.length) };
}

function item(line) {
  const [lead, indent, marker] = line.match(ITEM) ?? [];
  return lead && { kind: "item", isNested: indent !== "", marker, text: line.slice(lead.length) };
}

const ESCAPE = /\\(?<escaped>[!-/:-@[-`{-~])/;
const CODE = /(?<!`)(?<ticks>`{1,20})(?!`)(?<code>[^\n]{0,2000}?[^`\n])\k<ticks>(?!`)/;
// Stars that touch a word on the outside are a power or a glob, as in x**2 + y**2.
const BOLD = /(?<![^\s(["“—])\*\*(?![\s*])(?<bold>(?:\\.|[^*\\\n]){1,1000}?)(?<!\s)\*\*(?![\p{L}\p{N}*/])/u;
const anyOf = (...patterns) => new RegExp(patterns.map((each) => each.source).join("|"), "gu");
const [SPANS, SPANS_AND_ESCAPES] = [anyOf(CODE, BOLD), anyOf(ESCAPE, CODE, BOLD)];

/** Gives strings, `{ code }` and `{ strong }`. Without `escapes` a backslash stays, as a path or a pattern needs. */
export function readSpans(text, escapes) {
  const spans = [];
  let done = 0;
  for (const match of text.matchAll(escapes ? SPANS_AND_ESCAPES : SPANS)) {
    const { escaped, code, bold } = match.groups;
    const span = code
      ? { code: code.replace(/^ (.+) $/, "$1") }
      : (escaped ?? { strong: readSpans(bold, escapes) });
    spans.push(text.slice(done, match.index), span);
    done = match.index + match[0].length;
  }
  return [...spans, text.slice(done)];
}
