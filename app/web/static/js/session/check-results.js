// What a check's result says. Older frames have only an exit code and an output.
import { el } from "../base/dom.js";
import { output } from "../base/prose.js";

// The check's own mark and failures tell of these.
const PLAIN = ["check_fails", "guard_worse"];

const fails = ({ exit_code: code, tests }) => code !== 0 || tests?.counts.failed > 0;

/** A tone, and what it means. */
export function standingOf(check) {
  const isBlocked = check.obstacles?.length > 0;
  if (!fails(check)) return isBlocked ? ["bad", "Proves nothing yet"] : ["good", "Passes"];
  if (!check.guard || isBlocked) return ["bad", "Fails"];
  return ["quiet", check.stage === "baseline" ? "Already fails" : "No worse than before"];
}

const failureView = ({ name, message }) => [el("p", el("code", name)), message && output(message)];

function meaning(check) {
  if (!fails(check) || !(check.stage === "baseline" || check.failed_before)) return null;
  return check.guard
    ? "These failures are from before the work, and may stay. A new one blocks approval."
    : "It failed before the work, which is approved only once it passes. A guard need only get no worse.";
}

/** What is seen without unfolding: the counts, and obstacles that the exit code does not show. */
export const findingsOf = ({ tests, obstacles = [] }) => [
  tests && el("p.meta", tests.text),
  ...obstacles.filter(({ kind }) => !PLAIN.includes(kind)).map(({ text }) => el("p.obstacle", text)),
];

export function detailsOf(check) {
  const { tests, obstacles = [] } = check;
  const failures = [...(tests?.failures ?? []), ...obstacles.flatMap((each) => each.failures)];
  const more = tests && tests.counts.failed - tests.failures.length;
  return [
    meaning(check) && el("p", meaning(check)),
    ...[...new Map(failures.map((each) => [each.name, each])).values()].flatMap(failureView),
    more > 0 && el("p", `and ${more.toLocaleString("en")} more`),
    output(check.output || "No output."),
  ];
}
