// One session. Frames make the timeline; REST says how things stand, and is asked again when frames hint at a change.
import { get } from "../base/api.js";
import { el, fill } from "../base/dom.js";
import { refresher } from "../base/refresher.js";
import { follow } from "../base/socket.js";
import { changesPanel } from "./changes.js";
import { checksCard } from "./checks.js";
import { followEnd } from "./follower.js";
import { goalCard } from "./goal.js";
import { TABS, sessionHeader } from "./header.js";
import { planCard } from "./plan.js";
import { replyBox } from "./reply.js";
import { settingsCard } from "./settings.js";
import { timeline } from "./timeline.js";
import { Transcript } from "./transcript.js";

const DRAW_GAP_MS = 50;
const RELOAD_GAP_MS = 100;
const CHANGES_THE_RECORD = /^(turn_|plan_|goal_|stream_gap|run_start|autopilot_review_start)/;

const missing = (why) =>
  el("div.sheet.narrow", el("h1", { tabindex: -1 }, why), el("p", el("a", { href: "#" }, "Back to all sessions")));

export function sessionPage(id) {
  if (!/^[0-9a-f]{20}$/.test(id)) return { node: missing("There is no such session.") };
  const path = `/sessions/${id}`;
  const transcript = new Transcript();
  let commands = null;
  let socket = null;
  let drawTimer = null;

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
  const [goal, checks, settings] = [goalCard(id, reload), checksCard(), settingsCard(id)];
  const scroller = el("section.scroller", { "aria-label": "Timeline", tabindex: 0 }, el("div.sheet", turns.node, plan.node));
  const end = followEnd(scroller);
  const node = el(
    "div.session",
    header.node,
    el("div.conversation", scroller, el("div.dock", end.jump, reply.node)),
    changes.node,
    el("aside.scroller", { "aria-label": TABS.details }, goal.node, checks.node, settings.node),
  );
  const refresh = refresher(RELOAD_GAP_MS, (signal) =>
    load(signal).catch((problem) => {
      if (problem.status !== 404) throw problem;
      gone();
    }),
  );

  async function load(signal) {
    const [session, goals] = await Promise.all([get(path, signal), get(`/goals?session_id=${id}&limit=1`, signal)]);
    if (transcript.hasGap) transcript.mend((await get(`${path}/turns?order=newest`, signal)).items);
    const [latestGoal = null] = goals.items;
    for (const part of [header, reply, plan, settings]) part.show(session);
    goal.show(latestGoal);
    commands = [...new Set([...session.checks, ...(latestGoal?.checks ?? [])])];
    socket ??= follow({ path: () => `${path}/ws?after=${transcript.seq}`, onFrame, onOpen: reload, onDrop: reload, onGone: gone });
    drawSoon();
  }

  function onFrame(frame) {
    transcript.add(frame);
    if (CHANGES_THE_RECORD.test(frame.type)) reload();
    drawSoon();
  }

  function drawSoon() {
    drawTimer ??= setTimeout(() => {
      drawTimer = null;
      turns.update(end.isFollowing());
      checks.show(commands, transcript.checks);
      changes.update();
    }, DRAW_GAP_MS);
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
    clearTimeout(drawTimer);
    refresh.stop();
    for (const part of [socket, changes, end]) part?.close();
  }

  return { node, visit, close };
}
