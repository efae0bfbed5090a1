// Runs as every Node in a check starts, and hands it to the readers that may concern it.
// Any Node must be able to parse this file. One that is too old, or may not write a journal, is left alone.
"use strict";

if (Number.parseInt(process.versions.node, 10) >= 16 && !process.permission) offerToReaders();

function offerToReaders() {
  const { existsSync, realpathSync } = require("node:fs");
  const { delimiter, dirname } = require("node:path");
  const folder = dirname(__dirname);
  if (process.env.AUTOPILOT_HOOKS !== folder || !require("node:worker_threads").isMainThread) return;

  // The shim left PATH to start this process. What npm starts needs it again.
  const shim = `${folder}/shims/node`;
  const path = (process.env.PATH || "").split(delimiter);
  if (!path.includes(shim) && path.some((each) => existsSync(`${each}/node`))) {
    process.env.PATH = [shim, ...path].join(delimiter);
  }
  const script = existsSync(process.argv[1] || "") ? realpathSync(process.argv[1]) : "";
  for (const file of require(`${__dirname}/readers.json`)) require(`./${file}`).hook(script);
}
