// A filter for jest that leaves out the files that were not asked for.
"use strict";
const { leavesOut } = require("./journal.cjs");
const { SHARED } = require("./read_jest.cjs");

module.exports = (files) => {
  const kept = files.filter((file) => !leavesOut(file));
  return { filtered: process[SHARED].major >= 30 ? kept : kept.map((test) => ({ test })) };
};
