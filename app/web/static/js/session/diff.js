// A patch in colour. Only what is open is drawn, a batch at a time.
import { el, fold, inBatches } from "../base/dom.js";
import { count, dotted } from "../base/words.js";
import { lineReader, parsePatch } from "./patch.js";

const FILES_A_BATCH = 100;
const LINES_A_BATCH = 500;
const CHARS_OPEN_AT_FIRST = 60_000;
const LINE_CHARS = 1000;

export function diffView(patch) {
  const { notes, files } = parsePatch(patch);
  if (!notes.length && !files.length) return el("p.empty", "No file changed.");
  const total = (name) => files.reduce((sum, file) => sum + file[name], 0);
  let room = CHARS_OPEN_AT_FIRST;
  const fileView = (file) => {
    const open = file.body !== "" && file.body.length <= room;
    if (open) room -= file.body.length;
    const summary = [
      el("code", file.path),
      el("span.meta", dotted(file.remark, file.mixesLineEnds && "line endings differ")),
      tally(file.added, file.removed),
    ];
    return fold("file", summary, () => linesView(file), open).node;
  };
  return [
    el("p.totals", `${count(files.length, "file")} changed`, tally(total("added"), total("removed"))),
    notes.map((note) => el("p.note.warn", note)),
    inBatches(el("div.files"), files.length, FILES_A_BATCH, "files", (from, to) =>
      files.slice(from, to).map(fileView),
    ),
  ];
}

const tally = (added, removed) =>
  el(
    "span.tally",
    el("span.plus", `+${added.toLocaleString("en")}`),
    el("span.minus", `−${removed.toLocaleString("en")}`),
  );

function linesView({ body, mixesLineEnds }) {
  if (!body) return el("p.empty", "No text to show.");
  const lines = body.replace(/\n$/, "").split("\n");
  const read = lineReader();
  return inBatches(el("div.lines"), lines.length, LINES_A_BATCH, "lines", (from, to) =>
    lines.slice(from, to).map((line) => lineView(read(line), mixesLineEnds)),
  );
}

function lineView({ kind, before, after, text: whole }, showsEnding) {
  const text = whole.replace(/\r$/, "");
  const excess = text.length - LINE_CHARS;
  const tag = { added: "ins", removed: "del" }[kind] ?? "span";
  const code = el(
    `${tag}.text`,
    text.slice(0, LINE_CHARS),
    showsEnding && text !== whole && el("em.ending-mark", "CRLF"),
    excess > 0 && el("em", ` … ${count(excess, "more character")}`),
  );
  return el(`div.line.${kind}`, { "data-before": before, "data-after": after }, code);
}
