// Reads jest, by adding a silent reporter to the settings that it has worked out. This file is that reporter.
"use strict";

const PACKAGES = ["jest-cli", "@jest/core", "jest-runner", "jest-circus", "expect"];
const SHARED = Symbol.for("autopilot.jest");

class Reporter {
  onRunComplete(_contexts, run) {
    const { withoutOthersFrames } = require("./journal.cjs");
    const journal = process[SHARED];
    for (const { testFilePath, testResults, testExecError, failureMessage } of run.testResults) {
      if (testExecError) journal.add(testFilePath, "", "failed", withoutOthersFrames(failureMessage));
      for (const test of testResults) {
        const ran = test.status === "failed" || (test.status === "passed" && !test.failing);
        const name = [...test.ancestorTitles, test.title].join(" > ");
        const message = withoutOthersFrames(test.failureMessages.join("\n"));
        journal.add(testFilePath, name, ran ? test.status : "skipped", message);
      }
    }
    const whole = run.testResults.length >= run.numTotalTestSuites && !run.numRuntimeErrorTestSuites;
    journal.end(whole && !run.wasInterrupted ? "complete" : "cut_short");
  }
}

/** Any installed program may start jest in its own process, as react-scripts does. */
function hook(script) {
  if (
    !script.includes("/node_modules/") ||
    /\/(npm|pnpm|corepack|vitest)\//.test(script.split("/node_modules").pop())
  )
    return;
  const Module = require("node:module");
  const load = Module._load;
  Module._load = function (request, parent, ...rest) {
    const loaded = load.call(this, request, parent, ...rest);
    if (request !== "jest-config" || !parent.filename.includes("/@jest/core/")) return loaded;
    Module._load = load;
    const readConfigs = async (...given) =>
      withReporter(await loaded.readConfigs(...given), given[0], parent.filename);
    return Object.create(loaded, { readConfigs: { value: readConfigs } });
  };
}

function withReporter(settings, argv, core) {
  if (argv.listTests || argv.showConfig || argv.clearCache) return settings;
  const { Journal, digest, hideHooks, isSelecting, packageFolder } = require("./journal.cjs");
  const config = { ...settings.globalConfig };
  const { version } = require(`${packageFolder("@jest/core", core)}/package.json`);
  // Under pnpm a package is found only from one that depends on it.
  const origins = [
    core,
    require("node:fs").realpathSync(process.argv[1]),
    packageFolder("jest-config", core),
  ];
  origins.push(
    packageFolder("jest", origins[1]),
    packageFolder("@jest/expect", packageFolder("jest-circus", origins[2]) || core),
  );
  const find = (name) =>
    origins
      .filter(Boolean)
      .map((each) => packageFolder(name, each))
      .find(Boolean);
  const selects = isSelecting && !config.filter;
  const journal = new Journal("jest", { version, installed: digest(PACKAGES.map(find)), selects });
  process[SHARED] = Object.assign(journal, { major: parseInt(version, 10) });
  process.on("exit", (code) => journal.end(code ? "cut_short" : "vanished"));
  hideHooks();
  config.reporters = [...(config.reporters || [["default", {}]]), [__filename, {}]];
  if (selects) {
    Object.assign(config, {
      filter: `${__dirname}/select_jest.cjs`,
      passWithNoTests: true,
      coverageThreshold: undefined,
    });
  }
  return { ...settings, globalConfig: Object.freeze(config) };
}

module.exports = Object.assign(Reporter, { hook, SHARED });
