// The diff of one turn or of the whole session, and rolling back.
import { goTo } from "../base/address.js";
import { get, JOB_PATIENCE_MS, Problem, query, request } from "../base/api.js";
import { button, el, fill, refill } from "../base/dom.js";
import { count } from "../base/words.js";
import { diffView } from "./diff.js";
import { confirmRollback } from "./rollback.js";
import { gistOf } from "./timeline.js";

export function changesPanel(sessionId, transcript) {
  const path = `/sessions/${sessionId}`;
  let turnId = null; // null while hidden; "" for the whole session
  let loadedThrough = Infinity; // the last turn that had ended when the diff was asked for
  let loading = null;

  const scope = el("select", {
    "aria-label": "Changes of",
    onchange: () => goTo({ session: sessionId, view: "changes", turn: scope.value }),
  });
  const download = el("a.button", { hidden: true }, "Download");
  const rollBack = button("Roll back", () => confirmRollback(sessionId, rollbackTarget()));
  const stale = button("A turn has ended since. Load the changes again", load, "more");
  const diff = el("div.diff");
  const sheet = el("div.sheet.wide", el("div.toolbar", scope, download, rollBack), stale, diff);

  /** None if rolling back would change nothing. */
  function rollbackTarget() {
    const target = transcript.turns.find((turn) => (turnId ? turn.id === turnId : turn.filesChanged));
    return target && transcript.effects.changedSinceStartOf(target.number) ? target : null;
  }

  async function load() {
    release();
    loading = new AbortController();
    const { signal } = loading;
    loadedThrough = Infinity;
    stale.hidden = download.hidden = true;
    fill(diff, el("p.empty", { role: "status" }, "Loading the changes…"));
    try {
      const ended = await lastEndedTurn(path, signal);
      const options = { signal, patienceMs: JOB_PATIENCE_MS };
      const patch = await request("GET", `${path}/diff?${query({ turn_id: turnId })}`, options);
      const text = await patch.text();
      if (signal.aborted) return;
      loadedThrough = ended;
      fill(diff, diffView(text));
      update();
      Object.assign(download, {
        href: URL.createObjectURL(patch),
        download: `${turnId || sessionId}.patch`,
        hidden: !text,
      });
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      if (!signal.aborted)
        fill(diff, el("p.error", { role: "alert" }, error.message), button("Try again", load));
    }
  }

  function release() {
    loading?.abort();
    URL.revokeObjectURL(download.href);
  }

  function update() {
    if (turnId === null) return;
    const turns = transcript.turns.filter((turn) => turn.filesChanged !== 0 || turn.id === turnId);
    const label = (turn) =>
      `Turn ${turn.number ?? ""}${turn.filesChanged ? ` (${count(turn.filesChanged, "file")})` : ""}: ${gistOf(turn).slice(0, 50)}`;
    refill(scope, turns.map(label), () => [
      el("option", { value: "" }, "The whole session"),
      turns.map((turn) => el("option", { value: turn.id }, label(turn))),
    ]);
    if (scope.value !== turnId) scope.value = turnId;
    rollBack.hidden = !rollbackTarget();
    stale.hidden = !turns.some(
      (turn) => (!turnId || turn.id === turnId) && turn.filesChanged && turn.number > loadedThrough,
    );
  }

  function show(wanted) {
    if (wanted === turnId) return;
    turnId = wanted;
    if (turnId === null) return release();
    load();
    update();
  }

  return {
    node: el("section.scroller.changes", { "aria-label": "Changes", tabindex: 0 }, sheet),
    show,
    update,
    close: release,
  };
}

/** Asked of the record, since the frames may still be replaying. */
async function lastEndedTurn(path, signal) {
  const { turn_id: running } = await get(path, signal);
  if (running) return (await get(`/turns/${running}`, signal)).number - 1;
  return (await get(`${path}/turns?order=newest&limit=1`, signal)).items[0]?.number ?? 0;
}
