"""Reads the record after a run, and yields each breach of a promise."""

from collections import Counter, defaultdict
from datetime import datetime
from itertools import pairwise

from app.core.goal import FINISHED
from tests.chaos.belongings import FILES
from tests.chaos.cast import CLASH
from tests.chaos.users import Diary

ENDINGS = ("autopilot_done", "autopilot_ignored", "autopilot_human", "autopilot_capped", "autopilot_error")


def breaches(session, diary: Diary, runs, redis_was_emptied=False):
    """`runs` are all that the scripted agent was asked to do."""
    turns, frames = session.turns(), session.frames()
    yield from breaches_of_turns(turns, frames, diary, runs, redis_was_emptied)
    if diary.heard:
        yield from _numbering("the listener", diary.heard, redis_was_emptied)
        yield from _listener(diary.heard, frames)
    yield from _cancels(turns, diary)
    yield from _plans(frames, diary)
    for goal in session.client.items("/goals", session_id=session.id):
        yield from _goal(goal, session.client.items(f"/goals/{goal['id']}/advances"), turns, frames, diary)
    if diary.stuck or session.view()["status"] in ("running", "waiting"):
        yield "work was left with nothing scheduled"
    if (session.folder / CLASH).exists():
        yield "two agents were in the workspace at once"


def breaches_of_turns(turns, frames, diary, runs, redis_was_emptied):
    yield from _numbering("the record", frames, redis_was_emptied)
    yield from _turns(turns, frames, diary, runs)


def breaches_of_files(user, belongings):
    """Promise 7."""
    session = user.session
    yield from belongings.breaches
    yield from (f"{each} is lost" for each in belongings.missing())
    theirs = [each for each in belongings.writings if each.plainly_theirs]
    changing = [turn for turn in session.turns() if turn["files_changed"]] if theirs else []
    for turn in [*changing, None] if changing else []:
        patch = user.call("GET", f"{session.path}/diff" + (f"?turn_id={turn['id']}" if turn else ""))
        lines = {line[1:] for line in patch.splitlines() if line.startswith(("+", "-"))}
        named = set(turn["files"] if turn else ()) - FILES.keys()  # a large file is only named
        whose = f"turn {turn['number']}" if turn else "the session"
        blamed = (each for each in theirs if each.mark in lines or each.path in named)
        yield from (f"{each} is in the diff of {whose}" for each in blamed)


def _numbering(whose, frames, gaps_allowed):
    last = 0
    for frame in frames:
        seq, gap = frame["seq"], frame["type"] == "stream_gap" and frame["data"]
        if gap and not gaps_allowed:
            yield f"{whose} has a gap, though Redis lost nothing"
        if not (gap["from"] <= last + 1 <= seq == gap["to"] if gap else seq == last + 1):
            yield f"{whose} goes from frame {last} to {seq} unannounced"
        last = seq


def _listener(heard, frames):
    kept = {frame["seq"]: frame for frame in frames}
    gaps = [frame["data"] for frame in frames if frame["type"] == "stream_gap"]
    for frame in heard:
        replaced = any(gap["from"] <= frame["seq"] <= gap["to"] for gap in gaps)
        if not replaced and kept.get(frame["seq"]) != frame:
            yield f"the number {frame['seq']} was used for two frames"
    if heard[-1]["seq"] != frames[-1]["seq"]:
        yield "the listener never got the last frames"


def _turns(turns, frames, diary, runs):
    if lost := diary.turns.keys() - {turn["id"] for turn in turns}:
        yield f"accepted turns are not stored: {lost}"
    if doubled := {turn["id"] for turn in turns if turn["origin"] == "user"} - diary.turns.keys():
        yield f"turns are stored that nobody was told of: {doubled}"
    by_turn = defaultdict(list)
    for frame in frames:
        by_turn[frame["turn_id"]].append(frame)
    gapped = any(frame["type"] == "stream_gap" for frame in frames)
    started = [turn for turn in turns if turn["started_at"] and turn["finished_at"]]
    if any(_time(one["finished_at"]) > _time(two["started_at"]) for one, two in pairwise(started)):
        yield "turns overlapped, or ran out of order"
    for turn in turns:
        own, name = by_turn[turn["id"]], f"turn {turn['id']}"
        if turn["status"] != "finished":
            yield f"{name} is still {turn['status']}"
            continue
        if turn["origin"] == "rollback" and not turn["finished_at"]:
            continue  # a kill cut it off, so it got no 2xx; it is stored only so that it can be undone
        # A plan may be decided after the turn that submitted it.
        own = [frame for frame in own if frame["type"] != "plan_resolved"]
        counts = Counter(frame["type"] for frame in own)
        if counts["turn_finished"] != 1 or own[-1]["type"] != "turn_finished":
            yield f"{name} does not end with exactly one turn_finished"
        elif own[-1]["data"]["outcome"] != turn["outcome"]:
            yield f"{name} has two outcomes"
        began = bool(turn["started_at"]) or turn["origin"] == "rollback"
        if counts["turn_queued"] != 1 or counts["turn_started"] != began:
            yield f"{name} was not queued and started once"
        if sum(counts[each] for each in ENDINGS) != (f"autopilot_{turn['outcome']}" in ENDINGS):
            yield f"{name} has the wrong closing frames"
        rounds = [frame["data"]["round"] for frame in own if frame["type"] == "autopilot_prompted"]
        numbers = [frame["data"]["run"] for frame in own if frame["type"] == "run_start"]
        if rounds != sorted(set(rounds)) or numbers != sorted(numbers):
            yield f"{name} repeated a committed step"
        if sum(run.prompt.startswith(diary.turns.get(turn["id"], "\0")) for run in runs) > 1:
            yield f"{name} was run again without word of an interruption"
        if turn["outcome"] == "error" and "Oh." not in turn["reason"] and turn["cause"] != "worker_crashes":
            yield f"{name} failed though its agent did not: {turn['reason']}"
        if "Redis lost" in (turn["reason"] or "") and not gapped:
            yield f"{name} was given up, though Redis lost nothing"


def _cancels(turns, diary):
    for turn in (each for each in turns if each["id"] in diary.turns and each["finished_at"]):
        covering = [at for through, at in diary.cancels if turn["number"] <= through]
        if covering and _time(turn["finished_at"]) > min(covering) and turn["outcome"] != "cancelled":
            yield f"turn {turn['id']} ended as {turn['outcome']} after it was cancelled"
        if turn["outcome"] == "cancelled" and not covering and not turn["goal_id"]:
            yield f"turn {turn['id']} was cancelled by an earlier cancel"


def _plans(frames, diary):
    resolved = [frame["data"] for frame in frames if frame["type"] == "plan_resolved"]
    if len({each["generation"] for each in resolved}) != len(resolved):
        yield "a plan was decided twice"
    for generation, decision in diary.decisions.items():
        if {"generation": generation, "decision": decision, "by": "user"} not in resolved:
            yield f"the user's decision on plan {generation} was overridden"


def _goal(goal, advances, turns, frames, diary):
    name = f"goal {goal['id']}"
    if goal["status"] == "active":
        yield f"{name} is still active"
    # A goal that was abandoned in mid-turn still gains that turn's usage.
    if diary.goals.get(goal["id"], goal) | {"usage": goal["usage"]} != goal:
        yield f"{name} changed after it had finished"
    updates = [
        each["data"] for each in frames if each["type"] == "goal_updated" and each["data"]["id"] == goal["id"]
    ]
    if any(each["status"] in FINISHED for each in updates[:-1] + advances[:-1]):
        yield f"{name} went on after it had finished"
    ran = [turn for turn in turns if turn["goal_id"] == goal["id"] and turn["started_at"]]
    if goal["turns_used"] > goal["turn_budget"]:
        yield f"{name} is over its budget"
    if goal["turns_used"] > len(ran):
        yield f"{name} counted a turn twice"
    continued = [
        turn["id"] for turn in turns if turn["goal_id"] == goal["id"] and turn["origin"] == "continuation"
    ]
    if continued != [each["next_turn_id"] for each in advances if each["status"] == "active"]:
        yield f"{name} does not have one continuation for each active advance"
    if not any(each["status"] == "paused" for each in updates):
        own = [turn for turn in ran if turn["origin"] in ("goal", "continuation")]
        if len(own) > goal["turn_budget"]:
            yield f"{name} ran more turns than its budget"


def _time(text):
    return datetime.fromisoformat(text).timestamp()
