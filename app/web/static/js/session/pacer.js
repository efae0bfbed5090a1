// Draws soon after a change, but seldom during a flood of them, when drawing only delays the end.

const TICK_MS = 50;
const FLOOD_CHANGES_A_TICK = 40;
const LONGEST_DELAY_MS = 1500;

export function pacer(draw) {
  let timer = null;
  let changes = 0;
  let dueSince = 0;

  function tick() {
    const canWait = changes >= FLOOD_CHANGES_A_TICK && performance.now() - dueSince < LONGEST_DELAY_MS;
    changes = 0;
    timer = canWait ? setTimeout(tick, TICK_MS) : null;
    if (!canWait) draw();
  }

  function soon() {
    changes += 1;
    if (timer === null) [timer, dueSince] = [setTimeout(tick, TICK_MS), performance.now()];
  }

  return { soon, close: () => clearTimeout(timer) };
}
