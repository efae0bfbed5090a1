// All sessions, kept current. The socket is live only, so a frame or a new connection just means "reload".
import { list } from "./base/api.js";
import { speak } from "./base/notices.js";
import { refresher } from "./base/refresher.js";
import { follow } from "./base/socket.js";
import { setNeededCount } from "./base/title.js";

const PAGE = 50;
const RELOAD_GAP_MS = 400;

export function watchOverview() {
  const overview = { needed: null, sessions: null, hasMore: false, onChange: null, reload, showMore, close };
  let wanted = PAGE;

  const refresh = refresher(RELOAD_GAP_MS, async (signal) => {
    const [needed, all] = await Promise.all([
      list("/sessions?status=needs_human", Infinity, signal),
      list("/sessions?", wanted, signal),
    ]);
    announceNewlyNeeded(overview.needed, needed.items);
    Object.assign(overview, { needed: needed.items, sessions: all.items, hasMore: all.hasMore });
    showCount(needed.items.length);
    overview.onChange?.();
  });
  const socket = follow({ path: () => "/ws", onFrame: reload, onOpen: reload, onDrop: reload });

  function reload() {
    refresh.soon();
  }

  function showMore() {
    wanted += PAGE;
    reload();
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
  link.textContent = `${count} ${count === 1 ? "needs" : "need"} you`;
  setNeededCount(count);
}

function announceNewlyNeeded(before, now) {
  const known = new Set((before ?? now).map((session) => session.id));
  const added = now.find((session) => !known.has(session.id));
  if (added) speak(`Needs you: ${added.title}`);
}
