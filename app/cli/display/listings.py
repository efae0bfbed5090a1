"""Sessions at rest on the screen: many in a list, or one in full."""

from collections.abc import Sequence

from rich.text import Text

from app.cli.client.api import Json
from app.cli.display import phrases, summaries
from app.cli.display.checks import sum_up_doubts
from app.cli.display.family import list_subgoals
from app.cli.display.inert import one_line
from app.cli.display.screen import Screen
from app.core import amounts
from app.core.doubts import with_doubts
from app.core.text import count

STATES = {"needs_human": "needs you", "rolled_back": "rolled back", "partly_rolled_back": "part undone"}
STYLES = {
    **dict.fromkeys(("needs_human", "human", "waiting", "paused"), "yellow"),
    **dict.fromkeys(("running", "active"), "blue"),
    **dict.fromkeys(("done", "satisfied"), "green"),
    **dict.fromkeys(("error", "capped", "failing", "impossible", "abandoned"), "red"),
}
FOLDER_WIDTH = 18


def list_sessions(screen: Screen, sessions: Sequence[Json]) -> None:
    _row(screen, (f"{'ID':10}{'STATUS':12}{'AGE':8}{'FOLDER':{FOLDER_WIDTH + 2}}TASK", "dim"))
    for session in sessions:
        name = session["workspace"].rstrip("/").rpartition("/")[2]
        folder = Text("  └ subgoal" if session["parent_id"] else one_line(name))
        folder.truncate(FOLDER_WIDTH, overflow="ellipsis", pad=True)
        _row(
            screen,
            (f"{phrases.short_id(session):10}", "cyan"),
            _session_state(session),
            (f"{phrases.age(session['created_at']):8}{folder}  {one_line(session['title'])}", ""),
        )
        if not session["parent_id"] or session["stage"] == "needs_you":
            _row(screen, (f"{'':10}{one_line(session['result'])}", "yellow" if session["doubts"] else "dim"))


def describe_session(
    screen: Screen, session: Json, turns: Sequence[Json], last: Json | None, goal: Json | None
) -> None:
    summaries.introduce(screen, session)
    state, style = _session_state(session)
    screen.field("Status", with_doubts(state.strip(), session["doubts"]), style)
    if session["metadata"]:
        screen.field("Labels", ", ".join(f"{name}={value}" for name, value in session["metadata"].items()))
    if goal and last and goal["id"] not in (session["goal_id"], last["goal_id"]):
        _describe_goal(screen, goal, last)
        goal = None  # the session has moved on from it
    if last:
        _list_turns(screen, turns)
        if last["status"] == "finished" and (last["origin"] != "landing" or last["reason"]):
            summaries.sum_up_turn(screen, session, last, f"Turn {last['number']}: ")
    if goal:
        _describe_goal(screen, goal, last)
    shown = [doubt for each in (last, goal) if each for doubt in each["doubts"]]
    sum_up_doubts(screen, [doubt for doubt in session["doubts"] if doubt not in shown])
    told = (last and last["reason"], goal and goal["paused_reason"])
    if session["attention"] and session["attention"] not in told:
        screen.field("Needs you", session["attention"], "yellow")
    if session["pending_plan"]:
        summaries.show_plan(screen, session["pending_plan"])
    changed = any(turn["files_changed"] for turn in turns)
    summaries.show_next(screen, session, last, goal, changed)


def _describe_goal(screen: Screen, goal: Json, last_turn: Json | None) -> None:
    screen.say()
    screen.field("Goal", goal["intent"])
    for label, lines in (("Criteria", goal["criteria"]), ("Checks", goal["checks"])):
        if lines:
            screen.field(label, "\n".join(lines))
    taken = f"{goal['turns_taken']} of {count(goal['turn_budget'], 'turn')} taken"
    screen.field("Progress", f"{goal['status']}, {taken}", STYLES[goal["status"]])
    if goal["paused_reason"] not in (None, last_turn and last_turn["reason"]):  # the turn tells its own
        screen.field("Because", goal["paused_reason"])
    list_subgoals(screen, goal["subgoals"])
    screen.field("Judge", goal["judge"])
    if goal["last_verdict"] and goal["paused_cause"] != "stall":  # that pause quotes it
        screen.field("Verdict", goal["last_verdict"]["reason"].strip())
    told = last_turn["doubts"] if last_turn and last_turn["origin"] != "landing" else []
    sum_up_doubts(screen, [each for each in goal["doubts"] if each not in told])
    screen.field("In all", amounts.spending(goal["usage"], goal))


def _list_turns(screen: Screen, turns: Sequence[Json]) -> None:
    screen.say()
    _row(screen, (f"{'TURN':6}{'RESULT':12}{'ROUNDS':8}{'FILES':7}PROMPT", "dim"))
    for turn in turns:
        origin = turn["origin"]
        prompt = (
            turn["prompt"] if origin in ("user", "rollback", "landing") else f"({phrases.ORIGINS[origin]})"
        )
        rounds, files = (turn["rounds"], turn["files_changed"]) if turn["outcome"] else ("", "")
        _row(
            screen,
            (f"{turn['number']:<6}", ""),
            _state("rollback" if phrases.rolled_back(turn) else turn["outcome"] or turn["status"]),
            (f"{rounds:<8}{files:<7}{one_line(prompt[:200])}", ""),
        )


def _session_state(session: Json) -> tuple[str, str]:
    return _state((session["status"] == "idle" and session["last_outcome"]) or session["status"])


def _state(state: str) -> tuple[str, str]:
    return STATES.get(state, state).ljust(12), STYLES.get(state, "")


def _row(screen: Screen, *cells: tuple[str, str]) -> None:
    screen.print([screen.fitted(Text.assemble(*cells))])
