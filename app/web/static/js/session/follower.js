// Keeps a scrolling area at its end as it grows, until the reader scrolls up.
import { button } from "../base/dom.js";

const NEAR_END_PX = 40;

export function followEnd(scroller) {
  let following = true;
  let lastTop = 0;
  const jump = button("Jump to the latest", () => {
    follow(true);
    scroller.focus();
  }, "jump");
  jump.hidden = true;

  function follow(wanted) {
    [following, jump.hidden] = [wanted, wanted];
    if (following) scroller.scrollTop = scroller.scrollHeight;
    lastTop = scroller.scrollTop;
  }

  const distanceToEnd = () => scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight;

  scroller.addEventListener("scroll", () => {
    if (!scroller.clientHeight) return;
    if (distanceToEnd() < NEAR_END_PX) [following, jump.hidden] = [true, true];
    else if (scroller.scrollTop < lastTop) follow(false);
    lastTop = scroller.scrollTop;
  });
  // What the reader unfolds should stay where it is.
  scroller.addEventListener("click", ({ target }) => {
    if (target.closest("summary, .more")) following = false;
  });
  const observer = new ResizeObserver(() => {
    if (scroller.clientHeight) follow(following || distanceToEnd() < NEAR_END_PX);
  });
  for (const node of [scroller, scroller.firstElementChild]) observer.observe(node);

  return { jump, isFollowing: () => following, resume: () => follow(true), close: () => observer.disconnect() };
}
