// Which turns' changes the files still hold, after rollbacks and their undoing.
import { fellShort } from "../base/words.js";

/**
 * A state of the files is `{ turn, earlier }`: the last turn that changed them, and the state that it found.
 * A rollback returns to an older state, so two moments with the same files have the very same object.
 */
export function traceEffects(turns) {
  const [before, after] = [new Map(), new Map()];
  let now = null;
  for (const turn of turns.toSorted((one, other) => one.number - other.number)) {
    before.set(turn.number, now);
    if (turn.filesChanged) now = stateAfter(turn, now, before);
    after.set(turn.number, now);
  }
  const held = new Set();
  for (let state = now; state; state = state.earlier) held.add(state.turn);
  return {
    isReverted: (turn) => turn.filesChanged > 0 && turn.origin !== "rollback" && !held.has(turn),
    changedSinceStartOf: (number) => (before.get(number) ?? null) !== now,
    changedSinceEndOf: (number) => (after.get(number) ?? null) !== now,
  };
}

function stateAfter(turn, now, before) {
  if (!before.has(turn.revertsFrom)) return { turn, earlier: now };
  const restored = before.get(turn.revertsFrom);
  return fellShort(turn) ? { turn, earlier: restored } : restored;
}
