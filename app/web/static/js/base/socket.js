// A websocket that comes back by itself.
import { token } from "./token.js";

const GONE = 4404;
const FIRST_RETRY_MS = 200;
const LONGEST_RETRY_MS = 5000;
const STEADY_MS = 5000;

/** As a subprotocol, which cannot hold the parentheses that `encodeURIComponent` leaves. */
export const bearer = (secret) =>
  `bearer.${encodeURIComponent(secret).replaceAll("(", "%28").replaceAll(")", "%29")}`;

const troubles = new Map();

function report(follower, trouble) {
  if (trouble) troubles.set(follower, trouble);
  else troubles.delete(follower);
  const [text = ""] = troubles.values();
  const node = document.getElementById("connection");
  if (node.textContent !== text) node.textContent = text;
}

/** `path` is asked for at each attempt. A browser hides why a handshake failed, so `onDrop` should ask REST. */
export function follow({ path, onFrame, onOpen, onDrop, onGone }) {
  const closing = new AbortController();
  const follower = { close };
  let socket, timer;
  let delay = FIRST_RETRY_MS;

  function connect() {
    hangUp();
    const started = performance.now();
    socket = new WebSocket(`${location.origin.replace("http", "ws")}/v1${path()}`, ["v1", bearer(token())]);
    socket.onmessage = (message) => onFrame(JSON.parse(message.data));
    socket.onopen = () => {
      report(follower, null);
      onOpen();
    };
    socket.onclose = ({ code }) => {
      if (code === GONE) return onGone();
      if (performance.now() - started > STEADY_MS) delay = FIRST_RETRY_MS;
      timer = setTimeout(connect, delay * (0.5 + Math.random() / 2));
      delay = Math.min(delay * 2, LONGEST_RETRY_MS);
      report(follower, "Reconnecting…");
      onDrop();
    };
  }

  function hangUp() {
    clearTimeout(timer);
    if (!socket) return;
    const old = socket;
    old.onmessage = old.onclose = null;
    old.onopen = () => old.close(); // closing in mid-handshake is logged as an error
    if (old.readyState === WebSocket.OPEN) old.close();
  }

  function close() {
    closing.abort();
    hangUp();
    report(follower, null);
  }

  // After sleep or a change of network, a dead socket can look open for minutes.
  addEventListener("online", connect, { signal: closing.signal });
  document.addEventListener("visibilitychange", () => document.hidden || connect(), {
    signal: closing.signal,
  });
  connect();
  return follower;
}
