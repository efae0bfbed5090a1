// One session. Frames make the timeline; REST says how things stand, and is asked again when frames hint at a change.
import { currentPlace, goTo } from "../base/address.js";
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
import { reportPanel } from "./report.js";
import { settingsCard } from "./settings.js";
import { firstIn, subgoalsCard } from "./subgoals.js";
import { timeline } from "./timeline.js";
import { Transcript } from "./transcript.js";

const FRAMES_A_PAGE = 5000;
const RELOAD_GAP_MS = 100;
const CHANGES_THE_RECORD = /^(turn_|plan_|goal_|subgoal_|stream_gap|run_start|autopilot_review_start)/;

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
  let record = null; // the session and its latest goal
  let firstView = null; // for an address that names none
  let socket = null;
  let recordIsStale = false;
  let seqAtLastLoad = null;
  const drawing = pacer(draw);

  const reload = () => refresh.soon();
  const afterSending = () => {
    if (node.dataset.view === "report" && node.isConnected) goTo({ session: id, view: "timeline" });
    end.resume();
    reload();
  };
  const header = sessionHeader(id, reload);
  const turns = timeline(transcript, id, (prompt) => reply.takeOver(prompt, true));
  const goal = goalCard(id, reload);
  const reply = replyBox(id, {
    onSent: afterSending,
    reload,
    waysOn: goal.waysOn,
    asking: () => firstIn(record.goal, "asks"),
  });
  const plan = planCard(id, {
    onAppeared: () => end.stopAtTopOf(plan.node),
    onOrphaned: reply.takeOver,
    reload,
    onDecided() {
      scroller.focus();
      afterSending();
    },
  });
  const report = reportPanel(id);
  const changes = changesPanel(id, transcript);
  const [clone, checks, settings] = [cloneCard(), checksCard(), settingsCard(transcript)];
  const subgoals = subgoalsCard();
  const scroller = el(
    "section.scroller",
    { "aria-label": "Timeline", tabindex: 0 },
    el("div.sheet", turns.node, subgoals.node, plan.node),
  );
  const end = followEnd(scroller);
  const node = el(
    "div.session",
    header.node,
    el("div.conversation", report.node, scroller, el("div.dock", end.jump, reply.node)),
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
    record = { session, goal: goals.items[0] ?? null };
    showGoal();
    await Promise.all([header, reply, plan, clone, settings].map((part) => part.show(session)));
    if (!firstView) {
      firstView = session.status === "idle" && session.last_turn > 0 ? "report" : "timeline";
      select(currentPlace().view);
    }
    if (node.dataset.view === "report") await report.load(signal); // before the frames, which may be many
    // A socket that has been silent may be dead.
    if (!socket || seqAtLastLoad === transcript.seq) await loadPastFrames(signal);
    seqAtLastLoad = transcript.seq;
    if (transcript.hasGap) transcript.mend((await get(`${path}/turns?order=newest`, signal)).items);
    transcript.mend(
      await Promise.all(transcript.sketchyTurns.map((turn) => get(`/turns/${turn.id}`, signal))),
    );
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
    transcript.markWhatIsPast();
    end.around((following) => {
      turns.update(following);
      turns.leaveOutReason(record.session.status === "needs_human" ? record.session.cause : null);
    });
    showGoal();
    const commands = [record.session.checks, record.goal?.checks ?? [], record.session.guards].flat();
    checks.show([...new Set(commands)], transcript.checks);
    changes.update();
  }

  function showGoal() {
    const isExplained = record.session.stage === "needs_you";
    goal.show(record.goal, { isPast: transcript.isPast(record.goal), isExplained });
    subgoals.show(record.goal);
  }

  function gone() {
    close();
    node.className = "";
    fill(node, missing(socket ? "This session was deleted." : "There is no such session."));
    node.querySelector("h1").focus();
  }

  function select(view) {
    node.dataset.view = Object.hasOwn(TABS, view) ? view : (firstView ?? "");
    header.select(node.dataset.view);
  }

  function visit({ view, turn = "" }) {
    select(view);
    changes.show(view === "changes" ? turn : null);
    if (record && node.dataset.view === "report") reload();
  }

  function close() {
    refresh.stop();
    for (const part of [socket, drawing, changes, end]) part?.close();
  }

  return { node, visit, close };
}
