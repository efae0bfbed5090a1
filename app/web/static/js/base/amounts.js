// Amounts as people type them. The units are the command line's; anything else is refused, never guessed at.
import { Problem } from "./api.js";

const NUMBER_AND_UNIT = /^(\d{0,15}\.?\d{1,15}) ?([a-z]*)$/;

export const COUNT = { units: { "": 1 }, examples: "3 or 20" };
export const TOKENS = { units: { "": 1, k: 1e3, m: 1e6 }, examples: "50000, 500k or 2m", round: true };
export const DOLLARS = { units: { "": 1 }, examples: "5 or 2.50" };
export const SECONDS = {
  units: { s: 1, m: 60, min: 60, h: 3600, d: 86400 },
  examples: "90s, 45m or 8h",
  round: true,
};

/** The amount in the field `name`, or null if there is none. */
export function amountIn(values, name, { units, examples, round }) {
  const typed = values[name].trim().toLowerCase();
  if (typed === "" || typed === "none") return null;
  const [, number, unit] = typed.match(NUMBER_AND_UNIT) ?? [];
  const exact = number * units[unit];
  const amount = round ? Math.round(exact) : exact;
  if (amount > 0) return amount;
  throw new Problem(422, "", [{ field: name, message: `Write it like ${examples}.` }]);
}

/** Text that `amountIn` reads as this amount, in the largest unit that fits. */
export function asTyped(amount, { units }) {
  if (!amount) return "";
  const all = Object.entries(units);
  const [unit, size] = all.findLast(([, each]) => amount % each === 0) ?? all[0];
  return `${amount / size}${unit}`;
}
