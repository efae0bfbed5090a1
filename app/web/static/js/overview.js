// Hears of changes to any session, and keeps count of those that need the user.
// The socket is live only, so a frame or a new connection just means "reload".
import { list } from "./base/api.js";
import { speak } from "./base/notices.js";
import { refresher } from "./base/refresher.js";
import { follow } from "./base/socket.js";
import { setNeededCount } from "./base/title.js";
import { titleOf } from "./base/words.js";

export const RELOAD_GAP_MS = 400;

/** A page sets `onChange`, to load what it shows again. */
export function watchOverview() {
  const overview = { onChange: null, reload, close };
  let needed = null;

  const refresh = refresher(RELOAD_GAP_MS, async (signal) => {
    const { items, total } = await list(
      "/sessions",
      { stage: "needs_you", count: true, top_level: true },
      1,
      signal,
    );
    if (needed !== null && total > needed) speak(`Needs you: ${titleOf(items[0])}`);
    needed = total;
    showCount(total);
  });
  const socket = follow({ path: () => "/ws", onFrame: reload, onOpen: reload, onDrop: reload });

  function reload() {
    refresh.soon();
    overview.onChange?.();
  }

  function close() {
    socket.close();
    refresh.stop();
    showCount(0);
  }

  return overview;
}

function showCount(count) {
  const link = document.getElementById("needed");
  link.hidden = !count;
  link.textContent = `${count.toLocaleString("en")} ${count === 1 ? "needs" : "need"} you`;
  setNeededCount(count);
}
