// Keeps a scrolling area at its end as it grows, until the reader scrolls up.
import { button } from "../base/dom.js";

const NEAR_END_PX = 40;
const MARGIN_PX = 12;

export function followEnd(scroller) {
  let following = true;
  let lastTop = 0;
  let anchor = null; // stands in for the end, until the reader scrolls
  const jump = button("Jump to the latest", () => resume(), "jump");
  jump.addEventListener("click", () => scroller.focus());
  jump.hidden = true;

  function follow(wanted) {
    [following, jump.hidden] = [wanted, wanted];
    if (following) scroller.scrollTop = anchor && !anchor.hidden ? anchor.offsetTop - MARGIN_PX : scroller.scrollHeight;
    lastTop = scroller.scrollTop;
  }

  function resume() {
    anchor = null;
    follow(true);
  }

  const distanceToEnd = () => scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight;

  scroller.addEventListener("scroll", () => {
    if (!scroller.clientHeight || scroller.scrollTop === lastTop) return;
    if (distanceToEnd() < NEAR_END_PX) [following, jump.hidden] = [true, true];
    else if (anchor || scroller.scrollTop < lastTop) follow(false);
    anchor = null;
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

  return {
    jump,
    resume,
    isFollowing: () => following,
    stopAtTopOf: (node) => (anchor = node),
    close: () => observer.disconnect(),
  };
}
