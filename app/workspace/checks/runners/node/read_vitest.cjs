// Reads vitest from its own state, once its run is over. A reporter of ours would displace the user's.
"use strict";

function hook(script) {
  if (!script.endsWith("/node_modules/vitest/vitest.mjs")) return;
  const { readdirSync } = require("node:fs");
  const { dirname } = require("node:path");
  const { pathToFileURL } = require("node:url");
  const folder = dirname(script);
  // The class is exported only by the chunk that holds it. The command line waits for that same import.
  for (const chunk of readdirSync(`${folder}/dist`, { recursive: true })) {
    if (!/(^|\/)cli-api[.-].*\.js$/.test(chunk)) continue;
    import(pathToFileURL(`${folder}/dist/${chunk}`)).then(
      (exported) => {
        const found = Object.values(exported).find((each) => each?.name === "Vitest");
        if (found) readRuns(found.prototype, folder);
      },
      () => {}, // vitest meets the same error, and reports it
    );
  }
}

function readRuns(prototype, folder) {
  const { Journal, digest, hideHooks, isSelecting, leavesOut, packageFolder } = require("./journal.cjs");
  const { start, runFiles } = prototype;

  prototype.start = async function (...given) {
    const { version } = require(`${folder}/package.json`);
    const parts = ["@vitest/runner", "@vitest/expect"].map((name) => packageFolder(name, folder));
    const journal = new Journal("vitest", { version, installed: digest([folder, ...parts]) });
    process.on("exit", (code) => journal.end(code ? "cut_short" : "vanished"));
    hideHooks();
    if (isSelecting) {
      this.config.passWithNoTests = true;
      delete this.config.coverage.thresholds;
    }
    try {
      const result = await start.apply(this, given);
      journal.end(addResults(this, journal) ? "complete" : "cut_short");
      return result;
    } catch (error) {
      journal.end(error?.code === "VITEST_FILES_NOT_FOUND" ? "complete" : "cut_short");
      throw error;
    }
  };

  prototype.runFiles = function (files, ...rest) {
    return runFiles.call(
      this,
      files.filter((each) => !leavesOut(each.moduleId ?? each[1])),
      ...rest,
    );
  };
}

/** Returns whether every test was reached. */
function addResults({ state, config }, journal) {
  const { withoutOthersFrames } = require("./journal.cjs");
  const describe = (errors = []) =>
    errors
      .map((each) =>
        withoutOthersFrames(each?.stack?.includes(each.message) ? each.stack : (each?.message ?? each)),
      )
      .join("\n");
  let whole = true;

  function add(task, file, names) {
    const { state: outcome, errors } = task.result || {};
    if (outcome === "fail" && (!task.tasks || errors?.length)) {
      journal.add(file, names.join(" > "), "failed", describe(errors));
      whole &&= !task.tasks && !config.bail;
    } else if (!task.tasks) {
      const skipped = outcome === "skip" || task.mode === "skip" || task.mode === "todo" || task.fails;
      if (skipped || outcome === "pass") journal.add(file, names.join(" > "), skipped ? "skipped" : "passed");
      else whole = false;
    }
    for (const child of task.tasks || []) add(child, file, [...names, child.name]);
  }

  // Files end in any order, and the repeats of a name are numbered.
  const files = [...state.getFiles()].sort((a, b) => `${a.projectName}`.localeCompare(`${b.projectName}`));
  for (const file of files) add(file, file.filepath, []);
  const unhandled = config.dangerouslyIgnoreUnhandledErrors ? [] : state.getUnhandledErrors();
  if (unhandled.length) journal.add("", "", "failed", describe(unhandled));
  return whole && !unhandled.length;
}

module.exports = { hook };
