// Writes the journal of one start of a runner. The format is in ../__init__.py.
"use strict";
const { appendFileSync, readdirSync, readFileSync, realpathSync } = require("node:fs");
const path = require("node:path");

const FOLDER = path.dirname(__dirname);
const NODE_OPTION = `--require "${FOLDER}/node/preload.cjs"`;
const [LONG_MESSAGES, LONG, SHORT] = [500, 2000, 150];

const top = readFileSync(`${FOLDER}/workspace`, "utf8").slice(0, -1);
const asked = JSON.parse(readFileSync(`${FOLDER}/selected.json`, "utf8"));
const selected = asked && new Set(asked);
const known = new Map([["", ""]]);

/** From the workspace's top. Empty for a file outside it. */
function relative(file = "") {
  if (!known.has(file)) {
    let real = file.startsWith("file:") ? require("node:url").fileURLToPath(file) : path.resolve(file);
    try {
      real = realpathSync(real);
    } catch {
      // A test may have removed it.
    }
    known.set(file, real.startsWith(`${top}/`) ? real.slice(top.length + 1) : "");
  }
  return known.get(file);
}

function leavesOut(file) {
  return selected !== null && !selected.has(relative(file));
}

/** Takes the hooks out of the environment, so that what the tests start is left alone. */
function hideHooks() {
  const without = (list = "") =>
    list
      .split(":")
      .filter((each) => !each.startsWith(`${FOLDER}/`))
      .join(":");
  const { NODE_OPTIONS = "", PATH, PYTHONPATH } = process.env;
  const variables = {
    AUTOPILOT_HOOKS: "",
    NODE_OPTIONS: NODE_OPTIONS.replace(NODE_OPTION, "").trim(),
    PATH: without(PATH),
    PYTHONPATH: without(PYTHONPATH),
  };
  for (const [name, value] of Object.entries(variables)) {
    if (value) process.env[name] = value;
    else delete process.env[name];
  }
}

/** The folder of a package as Node would find it from a file, whatever the package exports. */
function packageFolder(name, from) {
  for (let folder = from; folder !== path.dirname(folder); folder = path.dirname(folder)) {
    try {
      return realpathSync(path.join(folder, "node_modules", name));
    } catch {
      // It is further up.
    }
  }
  return undefined;
}

/** Of the scripts' names and contents, so that installing the same version again changes nothing. */
function digest(folders) {
  const hash = require("node:crypto").createHash("sha1");
  const add = (folder) => {
    for (const entry of readdirSync(folder, { withFileTypes: true }).sort((a, b) =>
      a.name < b.name ? -1 : 1,
    )) {
      const file = path.join(folder, entry.name);
      if (entry.isDirectory() && entry.name !== "node_modules") add(file);
      else if (/\.[cm]?js$/.test(entry.name)) hash.update(entry.name).update(readFileSync(file));
    }
  };
  folders.filter(Boolean).forEach(add);
  return hash.digest("hex").slice(0, 16);
}

class Journal {
  constructor(runner, { version = "", installed = "", selects = true, file } = {}) {
    this.file = file || `${FOLDER}/journals/${Date.now()}000000-${process.pid}.${runner}`;
    this.lines = [];
    this.messages = 0;
    const start = { version, installed, selected: selects && selected !== null };
    appendFileSync(this.file, `${JSON.stringify({ start })}\n`);
  }

  add(file, name, status, text = "") {
    if (text) this.messages += 1;
    const half = (this.messages <= LONG_MESSAGES ? LONG : SHORT) / 2;
    const message = text.length > 2 * half ? `${text.slice(0, half)}\n[...]\n${text.slice(-half)}` : text;
    this.lines.push(JSON.stringify({ file: relative(file), name, status, message }));
  }

  /** Only the first call counts. */
  end(ending) {
    if (!this.ended)
      appendFileSync(this.file, [...this.lines, JSON.stringify({ end: ending }), ""].join("\n"));
    this.ended = true;
  }
}

/** An error's text without the frames of Node and of installed packages. */
function withoutOthersFrames(text) {
  return String(text).replace(/^\s+at .*(node_modules|node:|<anonymous>\)).*$\n?/gm, "");
}

module.exports = {
  FOLDER,
  NODE_OPTION,
  Journal,
  digest,
  hideHooks,
  isSelecting: selected !== null,
  leavesOut,
  packageFolder,
  withoutOthersFrames,
};
