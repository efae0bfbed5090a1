// Reads node:test, by listening to the stream that feeds its reporters, whichever those are.
"use strict";

const PARENT = "AUTOPILOT_NODE_TEST_JOURNAL";
const MAX_ERROR_OUTPUT = 4000;

function hook(script) {
  // Below the runner, a process without its mark is no test file: a global setup has started it.
  if (process.env[PARENT]) return process.env.NODE_TEST_CONTEXT && watchChild(script);
  if (process.execArgv.includes("--test")) {
    const listen = begin(true);
    return onTestsStream(listen);
  }
  // A test file that is run by itself. An installed program, such as npm, is none.
  if (!script.includes("/node_modules/")) onTestsStream((stream) => begin(false)(stream));
}

/** Node hands that stream to nobody, so it is caught at its first event. */
function onTestsStream(listen) {
  const { prototype } = require("node:stream").Readable;
  const { push } = prototype;
  prototype.push = function (...given) {
    if (this.constructor.name === "TestsStream") {
      prototype.push = push;
      listen(this);
    }
    return push.apply(this, given);
  };
}

/** A file that exits with 0 half-way looks passed to its parent, so each file's process speaks for itself. */
function watchChild(script) {
  const { Journal, hideHooks, leavesOut } = require("./journal.cjs");
  if (leavesOut(script)) process.exit(0);
  const journal = new Journal("node_test", { file: process.env[PARENT] });
  delete process.env[PARENT];
  hideHooks();
  let finished = process.execArgv.includes("--test-force-exit");
  process.on("beforeExit", () => {
    finished = true;
  });
  onTestsStream((stream) => {
    finished = false;
    stream.on("test:plan", ({ nesting }) => {
      finished ||= nesting === 0;
    });
  });
  process.on("exit", (code) => journal.end(finished ? "complete" : code ? "cut_short" : "vanished"));
}

function begin(hasChildren) {
  const { Journal, hideHooks } = require("./journal.cjs");
  const flags = `${process.execArgv.join(" ")} ${process.env.NODE_OPTIONS}`;
  const isolated = hasChildren && !/test-isolation[= ]none/.test(flags);
  const journal = new Journal("node_test", { version: process.versions.node, selects: isolated });
  if (isolated) process.env[PARENT] = journal.file;
  else hideHooks();
  const run = { ending: "complete", finished: false };
  process.on("exit", (code) => journal.end(run.finished ? run.ending : code ? "cut_short" : "vanished"));
  return (stream) => listen(stream, journal, run);
}

function listen(stream, journal, run) {
  const { resolve } = require("node:path");
  const open = [];
  const errorOutput = new Map();

  function note(test, passed) {
    const { details = {}, file, name, nesting } = test;
    const outer = nesting ? open[0].file : file;
    if (nesting === 0 && file && resolve(name) === file) {
      // It stands for a whole file, which has no tests or failed outside them.
      if (passed) return;
      run.ending = "cut_short";
      return journal.add(file, "", "failed", errorOutput.get(file) || describe(details.error));
    }
    if (details.type === "suite" && (passed || details.error?.failureType === "subtestsFailed")) return;
    const isSet = (flag) => flag !== undefined && flag !== false;
    const status = [test.skip, test.todo, test.expectFailure && passed].some(isSet)
      ? "skipped"
      : passed
        ? "passed"
        : "failed";
    const names = [...open.slice(0, nesting).map((each) => each.name), name];
    journal.add(test.entryFile || outer, names.join(" > "), status, passed ? "" : describe(details.error));
  }

  stream.on("test:start", (test) => {
    open[test.nesting] = test;
  });
  stream.on("test:pass", (test) => note(test, true));
  stream.on("test:fail", (test) => note(test, false));
  stream.on("test:stderr", ({ file, message }) => {
    const path = resolve(file);
    errorOutput.set(path, `${errorOutput.get(path) || ""}${message}`.slice(-MAX_ERROR_OUTPUT));
  });
  stream.on("test:plan", ({ nesting }) => {
    run.finished ||= nesting === 0;
  });
}

function describe(error) {
  const cause = error?.cause ?? error;
  const text =
    typeof cause === "string" ? cause : cause?.stack || cause?.message || require("node:util").inspect(cause);
  return require("./journal.cjs").withoutOthersFrames(text);
}

module.exports = { hook };
