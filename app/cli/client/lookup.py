"""Finding the session, turn or goal that a command is about."""

from collections.abc import Iterable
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
        return api.first("/sessions", workspace=workspace)
    folders = [Path.cwd(), *Path.cwd().parents]
    top = next((depth for depth, folder in enumerate(folders) if (folder / ".git").exists()), 0)
    found = (api.first("/sessions", workspace=folder) for folder in folders[: top + 1])
    return next(filter(None, found), None)


def working_session(api: Api, latest: Json) -> Json | None:
    """Given a folder's latest session: that one if it is at work, else an older one that is."""
    if latest["status"] in WORKING:
        return latest
    found = (api.first("/sessions", workspace=latest["workspace"], status=each) for each in WORKING)
    return next(filter(None, found), None)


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
