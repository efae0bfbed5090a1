"""Finding the session, turn or goal that a command is about."""

from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path

from app.cli.client.api import Api, Json
from app.core.failures import Fault

WORKING = ("running", "waiting")


def find_session(api: Api, prefix: str | None, workspace: str | None = None) -> Json:
    if prefix is None:
        if session := latest_session(api, workspace):
            return session
        raise Fault(
            f"There is no session for {workspace or Path.cwd()}. "
            'Name one from `autopilot ls`, or start one with `autopilot run "PROMPT"`.'
        )
    found: list[Json] = api.get("/sessions", id_prefix=prefix, limit=5)["items"] if prefix else []
    if not found:
        raise Fault(f"No session's id starts with {prefix!r}. `autopilot ls` lists them.")
    if len(found) > 1:
        raise Fault(f"{prefix!r} fits several sessions: {', '.join(each['id'] for each in found)}.")
    return found[0]


def latest_session(api: Api, workspace: str | None = None) -> Json | None:
    """From inside a repository, the search goes up as far as its top."""
    if workspace:
        return api.first("/sessions", workspace=workspace, top_level="true")
    folders = [Path.cwd(), *Path.cwd().parents]
    top = next((depth for depth, folder in enumerate(folders) if (folder / ".git").exists()), 0)
    found = (api.first("/sessions", workspace=folder, top_level="true") for folder in folders[: top + 1])
    return next(filter(None, found), None)


def working_session(api: Api, latest: Json) -> Json | None:
    """Given a folder's latest session: that one if it is at work, else an older one that is."""
    if latest["status"] in WORKING:
        return latest
    found = (
        api.first("/sessions", workspace=latest["workspace"], status=each, top_level="true")
        for each in WORKING
    )
    return next(filter(None, found), None)


def with_children(api: Api, sessions: Sequence[Json], status: str | None) -> list[Json]:
    """Each session, and after it those of its subgoals, oldest first."""
    listed, ordered = {each["id"] for each in sessions}, []
    for session in sessions:
        if session["parent_id"] not in listed:
            ordered.append(session)
        if session["family"]:
            ordered += reversed(list(api.items("/sessions", parent_id=session["id"], status=status)))
    return ordered


def answered_in_family(api: Api, session: Json) -> tuple[Json, Json] | None:
    """The parent of a live split goal, and the subgoal's session that a reply to either is meant for."""
    parent = api.get(f"/sessions/{session['parent_id']}") if session["parent_id"] else session
    if not (parent["family"] and parent["family"]["goal_id"] == parent["goal_id"]):
        return None
    if session is not parent:
        return parent, session
    asking = [each for each in api.get(f"/goals/{parent['goal_id']}")["subgoals"] if each["state"] == "asks"]
    if len(asking) > 1:
        names = ", ".join(f"{each['session_id'][:8]} (subgoal {each['number']})" for each in asking)
        raise Fault(f"Several subgoals wait for an answer. Name one with -s: {names}.")
    return (parent, api.get(f"/sessions/{asking[0]['session_id']}")) if asking else None


def latest_turn(api: Api, session: Json, newest: Iterable[Json] = ()) -> Json | None:
    """One that was dropped from the queue counts only if there is no other. `newest` spares a request."""
    path = f"/sessions/{session['id']}/turns"
    turns = chain(newest, api.items(path, order="newest", limit=10))
    kept = (turn for turn in turns if not _was_dropped(turn))
    return next(kept, None) or api.first(path, order="newest")


def numbered_turn(api: Api, session: Json, number: int) -> Json:
    turn = api.first(f"/sessions/{session['id']}/turns", cursor=number - 1)
    if turn is None or turn["number"] != number:
        raise Fault(f"The session has no turn {number}. `autopilot show` lists its turns.")
    return turn


def latest_goal(api: Api, session: Json) -> Json:
    if goal := api.first("/goals", session_id=session["id"]):
        return goal
    raise Fault(f'The session {session["id"]} has no goal. `autopilot goal "INTENT"` starts one.')


def goal_behind(api: Api, session: Json, turn: Json) -> Json | None:
    """The goal that is being pursued, or else the one that the turn served."""
    for goal_id in filter(None, (session["goal_id"], turn["goal_id"])):
        goal = api.get(f"/goals/{goal_id}")
        if goal["status"] == "active" or goal_id == turn["goal_id"]:
            return goal
    return None


def _was_dropped(turn: Json) -> bool:
    return turn["outcome"] in ("cancelled", "superseded") and not turn["started_at"]
