// How each check stands now.
import { arrange, el } from "../base/dom.js";
import { checkView, mark } from "./entries.js";

export function checksCard() {
  const list = el("div");
  const none = el("p.muted", "None, so the work is judged on review alone.");
  const node = el(
    "section",
    { "aria-label": "Checks", hidden: true },
    el("header", el("h2", "Checks")),
    list,
  );
  let rows = new Map();

  function show(commands, results) {
    const notRun = (command) =>
      el("p.unrun", mark("quiet", "No result"), el("code", command), el("span.meta", "no current result"));
    const row = (key) => rows.get(key) ?? (typeof key === "string" ? notRun(key) : checkView(key));
    const keys = commands.map((command) => results.get(command) ?? command);
    rows = new Map(keys.map((key) => [key, row(key)]));
    arrange(list, rows.size ? [...rows.values()] : [none]);
    node.hidden = false;
  }

  return { node, show };
}
