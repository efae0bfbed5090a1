// One session. Frames make the timeline; REST says how things stand, and is asked again when frames hint at a change.
import { get } from "../base/api.js";
import { el, fill } from "../base/dom.js";
import { refresher } from "../base/refresher.js";
import { follow } from "../base/socket.js";
import { changesPanel } from "./changes.js";
import { checksCard } from "./checks.js";
import { cloneCard } from "./clone.js";
import { followEnd } from "./follower.js";
import { goalCard } from "./goal.js";
import { sessionHeader, TABS } from "./header.js";
import { pacer } from "./pacer.js";
import { planCard } from "./plan.js";
import { replyBox } from "./reply.js";
import { settingsCard } from "./settings.js";
import { timeline } from "./timeline.js";
import { Transcript } from "./transcript.js";

const FRAMES_A_PAGE = 5000;
const RELOAD_GAP_MS = 100;
const CHANGES_THE_RECORD = /^(turn_|plan_|goal_|stream_gap|run_start|autopilot_review_start)/;

const missing = (why) =>
  el(
    "div.sheet.narrow",
    el("h1", { tabindex: -1 }, why),
    el("p", el("a", { href: "#" }, "Back to all sessions")),
  );

export function sessionPage(id) {
  if (!/^[0-9a-f]{20}$/.test(id)) return { node: missing("There is no such session.") };
  const path = `/sessions/${id}`;
  const transcript = new Transcript();
  let commands = null;
  let socket = null;
  let recordIsStale = false;
  const drawing = pacer(draw);

  const reload = () => refresh.soon();
  const afterSending = () => {
    end.resume();
    reload();
  };
  const header = sessionHeader(id, reload);
  const turns = timeline(transcript, id);
  const reply = replyBox(id, afterSending);
  const plan = planCard(id, {
    onAppeared: () => end.stopAtTopOf(plan.node),
    onOrphaned: reply.takeOver,
    onDecided() {
      scroller.focus();
      afterSending();
    },
  });
  const changes = changesPanel(id, transcript);
  const [clone, goal, checks, settings] = [cloneCard(), goalCard(id, reload), checksCard(), settingsCard(id)];
  const scroller = el(
    "section.scroller",
    { "aria-label": "Timeline", tabindex: 0 },
    el("div.sheet", turns.node, plan.node),
  );
  const end = followEnd(scroller);
  const node = el(
    "div.session",
    header.node,
    el("div.conversation", scroller, el("div.dock", end.jump, reply.node)),
    changes.node,
    el("aside.scroller", { "aria-label": TABS.details }, goal.node, checks.node, clone.node, settings.node),
  );
  const refresh = refresher(RELOAD_GAP_MS, (signal) =>
    load(signal).catch((problem) => {
      if (problem.status !== 404) throw problem;
      gone();
    }),
  );

  async function load(signal) {
    const [session, goals] = await Promise.all([
      get(path, signal),
      get(`/goals?session_id=${id}&limit=1`, signal),
    ]);
    if (transcript.hasGap) transcript.mend((await get(`${path}/turns?order=newest`, signal)).items);
    const [latestGoal = null] = goals.items;
    for (const part of [header, reply, plan, clone, settings]) part.show(session);
    goal.show(latestGoal);
    commands = [...new Set([...session.checks, ...(latestGoal?.checks ?? []), ...session.guards])];
    if (!socket) await loadPastFrames(signal);
    socket ??= follow({
      path: () => `${path}/ws?after=${transcript.seq}`,
      onFrame,
      onOpen: reload,
      onDrop: reload,
      onGone: gone,
    });
    drawing.soon();
  }

  // The socket could replay these too, but a browser takes many times longer over one message a frame.
  async function loadPastFrames(signal) {
    let page;
    do {
      page = await get(`${path}/frames?after=${transcript.seq}&limit=${FRAMES_A_PAGE}`, signal);
      for (const frame of page.items) transcript.add(frame);
    } while (page.next);
  }

  function onFrame(frame) {
    transcript.add(frame);
    recordIsStale ||= CHANGES_THE_RECORD.test(frame.type);
    drawing.soon();
  }

  function draw() {
    if (recordIsStale) reload();
    recordIsStale = false;
    end.around(turns.update);
    checks.show(commands, transcript.checks);
    changes.update();
  }

  function gone() {
    close();
    node.className = "";
    fill(node, missing(socket ? "This session was deleted." : "There is no such session."));
    node.querySelector("h1").focus();
  }

  function visit({ view, turn = "" }) {
    node.dataset.view = Object.hasOwn(TABS, view) ? view : "timeline";
    header.select(node.dataset.view);
    changes.show(view === "changes" ? turn : null);
  }

  function close() {
    refresh.stop();
    for (const part of [socket, drawing, changes, end]) part?.close();
  }

  return { node, visit, close };
}
