// Keeps a scrolling area at its end as it grows, until the reader scrolls up.
import { button } from "../base/dom.js";

const NEAR_END_PX = 40;
const MARGIN_PX = 12;

export function followEnd(scroller) {
  let following = true;
  let lastTop = 0;
  let anchor = null; // stands in for the end, until the reader scrolls
  const jump = button("Jump to the latest", resume, "jump");
  jump.addEventListener("click", () => scroller.focus());
  jump.hidden = true;

  const isNearEnd = () => scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < NEAR_END_PX;

  function noticeScrolling() {
    if (!scroller.clientHeight || scroller.scrollTop === lastTop) return;
    following = jump.hidden = isNearEnd() || (following && !anchor && scroller.scrollTop > lastTop);
    [anchor, lastTop] = [null, scroller.scrollTop];
  }

  function settle() {
    if (!scroller.clientHeight) return;
    following = jump.hidden = following || isNearEnd();
    if (following)
      scroller.scrollTop = anchor && !anchor.hidden ? anchor.offsetTop - MARGIN_PX : scroller.scrollHeight;
    lastTop = scroller.scrollTop;
  }

  /** Dropping old entries moves the scroll position too, which must not be taken for the reader's doing. */
  function around(draw) {
    noticeScrolling();
    draw(following);
    settle();
  }

  function resume() {
    [following, anchor] = [true, null];
    settle();
  }

  scroller.addEventListener("scroll", noticeScrolling);
  // What the reader unfolds should stay where it is.
  scroller.addEventListener("click", ({ target }) => {
    if (target.closest("summary, .more")) following = false;
  });
  const observer = new ResizeObserver(settle);
  for (const node of [scroller, scroller.firstElementChild]) observer.observe(node);

  return { jump, around, resume, stopAtTopOf: (node) => (anchor = node), close: () => observer.disconnect() };
}
