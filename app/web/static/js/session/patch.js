// Reads a git patch. A file's lines are split only when asked for, since a patch can be 16 MiB.

const FILE_START = "diff --git ";
// One that a backslash follows has no ending at all.
const LINE_WITHOUT_CR = /\n[-+ ][^\r\n]*(\n(?!\\)|$)/;

export function parsePatch(patch) {
  const [notes, ...parts] = `\n${patch}`.split(`\n${FILE_START}`);
  return {
    notes: notes
      .split("\n")
      .filter(Boolean)
      .map((note) => note.replace(/^# /, "")),
    files: parts.map(parseFile),
  };
}

function parseFile(part) {
  const firstHunk = part.indexOf("\n@@ ");
  const head = firstHunk < 0 ? part : part.slice(0, firstHunk);
  const body = firstHunk < 0 ? "" : part.slice(firstHunk + 1);
  const [from, to] = ["from", "to"].map((side) => head.match(`\nrename ${side} "?(.*?)"?(\n|$)`)?.[1]);
  const mixesLineEnds = body.includes("\r") && LINE_WITHOUT_CR.test(body);
  return {
    path: to ? `${from} → ${to}` : pathOf(head.split("\n", 1)[0]),
    remark: remarkOn(head),
    added: occurrences(body, "\n+"),
    removed: occurrences(body, "\n-"),
    mixesLineEnds,
    body,
  };
}

/** Unless the file was renamed, the line is "a/PATH b/PATH", perhaps with each half in quotes. */
function pathOf(names) {
  const second = names.slice((names.length + 1) / 2);
  return second.startsWith('"') ? second.slice(3, -1) : second.slice(2);
}

function remarkOn(head) {
  const remarks = {
    "new file mode": "new",
    "deleted file mode": "deleted",
    "rename from": "renamed",
    "new mode": "mode changed",
    "GIT binary patch": "binary",
  };
  return Object.keys(remarks)
    .filter((line) => head.includes(`\n${line}`))
    .map((line) => remarks[line])
    .join(", ");
}

function occurrences(text, needle) {
  let found = 0;
  for (let at = text.indexOf(needle); at >= 0; at = text.indexOf(needle, at + 1)) found += 1;
  return found;
}

/** Numbers lines that are given in order. */
export function lineReader() {
  let [before, after] = [0, 0];
  return (line) => {
    const text = line.slice(1);
    switch (line[0]) {
      case "+":
        return { kind: "added", after: after++, text };
      case "-":
        return { kind: "removed", before: before++, text };
      case " ":
        return { kind: "same", before: before++, after: after++, text };
      case "@":
        [before, after] = line
          .match(/^@@ -(\d+)\S* \+(\d+)/)
          .slice(1)
          .map(Number);
    }
    return { kind: "hunk", text: line };
  };
}
