"""What is said before work starts and after it ends."""

import os
import shlex
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from app.cli.client.api import Json
from app.cli.display import phrases
from app.cli.display.checks import sum_up_checks, sum_up_doubts
from app.cli.display.family import list_subgoals
from app.cli.display.screen import Screen
from app.cli.exit_codes import Exit, goal_exit, turn_exit
from app.core import amounts
from app.core.doubts import with_doubts
from app.core.failures import Fault
from app.core.next_commands import next_commands, standing
from app.core.options import PROJECT_FILE
from app.core.outcomes import rollback_result
from app.core.text import count
from app.workspace.git.repository import has_remote
from app.workspace.git.take import CloneBranch
from app.workspace.layout import is_git_url

STYLES = {Exit.DONE: "bold green", Exit.NEEDS_PERSON: "bold yellow", Exit.CANCELLED: "bold yellow"}
TURN_HEADLINES = {
    "done": "Done",
    "ignored": "Finished, with nothing to review",
    "unreviewed": "Finished, without a review",
    "human": "Needs you",
    "dismissed": "Its question or plan was dismissed",
    "attended": "It stopped for you, and waits no longer",
    "capped": "Not approved: the rounds are used up",
    "error": "Failed",
    "cancelled": "Cancelled",
    "superseded": "Stopped: the user decided first",
}


def introduce(screen: Screen, session: Json, goal: Json | None = None) -> None:
    screen.field("Session", phrases.short_id(session))
    clone = " (in a clone)" if session["isolated"] else ""
    screen.field("Folder", phrases.folder(session["workspace"]) + clone)
    project = session["project"]
    if project["has_file"]:
        screen.field("Options", f"from {PROJECT_FILE}, unless a flag sets them")
    if session["setup"]:
        screen.field("Setup", _commands(session["setup"], project))
    if session["sandbox"]:
        screen.field("Agent", f"{session['agent']}, in the sandbox")
    else:
        screen.field("Agent", f"{session['agent']}, WITHOUT a sandbox", "yellow")
    screen.field("Reviewer", session["reviewer"] if session["autopilot"] else "none")
    checks = dict.fromkeys(session["checks"] + (goal["checks"] if goal else []))
    if checks or not (session["guards"] or project["unread"]):
        screen.field("Checks", "\n".join(checks) or "none")
    if project["unread"]:
        screen.field("Options", "what no flag sets is read from the project at its first turn")
    if project["problems"] and not (checks or session["guards"]):
        screen.field("", " ".join([*project["problems"], "Name one with --guard CMD."]), "yellow")
    if session["guards"]:
        screen.field("Guards", _commands(session["guards"], project))
    if session["waive"]:
        screen.field("Waived", ", ".join(session["waive"]))
    if session["protect"]:
        screen.field("Protected", ", ".join(session["protect"]))
    if goal:
        screen.field("Judge", f"{goal['judge']}, for at most {count(goal['turn_budget'], 'turn')}")
    if goal and goal["subgoals"]:
        screen.field("Subgoals", f"{len(goal['subgoals'])}, up to {goal['parallel']} at once")


def show_plan(screen: Screen, plan: Json) -> None:
    screen.say("\nPlan, waiting for your decision", "bold")
    screen.say(plan["text"].strip(), lead="  ")


def sum_up_turn(screen: Screen, session: Json, turn: Json, prefix: str = "") -> None:
    code, outcome = turn_exit(turn, session), standing(turn, session)
    failing = any(check["obstacles"] for check in turn["checks"])
    headline = prefix + (_rolled_back(turn) if phrases.rolled_back(turn) else TURN_HEADLINES[outcome])
    if outcome in ("ignored", "unreviewed") and (failing or turn["tampered"]):
        headline += ", and a check fails" if failing else ", and a protected path has changed"
    _headline(screen, headline, code, None if outcome == "dismissed" else turn["reason"], turn["doubts"])
    if turn["cause"] == "setup_failed":
        screen.say("A reply tries again in the same clone. To use a change in your folder, start a new run.")
    _obstacles(screen, turn, explain=turn["cause"] != "rounds_used")
    sum_up_doubts(screen, turn["doubts"])
    _work(screen, [turn])
    screen.field("Spent", amounts.spending(turn["usage"]))


def sum_up_goal(screen: Screen, goal: Json, turns: Sequence[Json]) -> None:
    status, reason = goal["status"], (goal["last_verdict"] or {}).get("reason")
    headline = f"Goal {status}" if goal["subgoals"] else f"Goal {status} after {count(len(turns), 'turn')}"
    if status == "abandoned" and not goal["turns_remaining"]:
        headline += ": its turn budget is used up"
    _headline(screen, headline, goal_exit(goal), goal["paused_reason"] or reason, goal["doubts"])
    if turns and status != "satisfied":  # else the judge has since found none
        _obstacles(screen, turns[-1])
    elif turns and turns[-1]["cause"] == "not_published":
        screen.say(turns[-1]["reason"], "yellow")
    list_subgoals(screen, goal["subgoals"])
    sum_up_doubts(screen, goal["doubts"])
    _work(screen, turns)
    screen.field("Spent", amounts.spending(goal["usage"], goal))
    if status == "abandoned":
        screen.say("It stays abandoned. A retry starts a new goal in the same conversation.")


def sum_up_rollback(screen: Screen, session: Json, target: Json, turn: Json) -> Exit:
    failed, command = turn["outcome"] == "error", f"autopilot rollback {phrases.short_id(session)} --turn"
    if failed:
        screen.say(f"The rollback to before turn {target['number']} failed.", "bold red")
    elif not (turn["files_changed"] or turn["cause"]):
        screen.say(f"No file holds work of turn {target['number']} or later, so none was changed.", "bold")
    else:
        screen.say(f"{_rolled_back(turn)} to before turn {target['number']}.", "bold")
        screen.field("Reverted", phrases.files(turn["files"], turn["files_changed"]))
    if turn["reason"]:
        screen.say(turn["reason"], "" if turn["cause"] == "own_edits" else "yellow")
    if failed or turn["cause"] == "not_written":
        screen.field("To retry", f"{command} {target['number']}", "cyan")
    if failed or turn["files_changed"]:  # one that failed may have changed files that it cannot name
        screen.field("To undo", f"{command} {turn['number']}", "cyan")
    return turn_exit(turn, session)


def show_next(screen: Screen, session: Json, turn: Json | None, goal: Json | None, changed: bool) -> None:
    can_send = has_remote(session["workspace"])
    screen.commands(*next_commands(session, turn, goal, changed, _take_commands(session, turn), can_send))


def _commands(commands: Sequence[str], project: Json) -> str:
    note = "  (found in the project; --no-checks turns that off)"
    return "\n".join(each + note * (each in project["found"]) for each in commands)


def _rolled_back(rollback: Json) -> str:
    complete = rollback_result(rollback["outcome"], rollback["cause"]) == "rolled_back"
    return "Rolled back" if complete else "Not fully rolled back"


def _take_commands(session: Json, turn: Json | None) -> list[str]:
    """A clone's work is not in the user's folder until they take it."""
    source = session["workspace"]
    if not (turn and turn["branch"]) or is_git_url(source):
        return []
    with suppress(Fault):
        if not CloneBranch(Path(source), turn["branch"]).merge_will_do():
            return [f"autopilot take {phrases.short_id(session)}"]
    elsewhere = [] if source == os.getcwd() else ["-C", source]
    return [shlex.join(["git", *elsewhere, "merge", turn["branch"]])]


def _headline(screen: Screen, headline: str, code: Exit, reason: str | None, doubts: Sequence[Json]) -> None:
    style = "bold yellow" if doubts and code == Exit.DONE else STYLES.get(code, "bold red")
    screen.say(f"\n{with_doubts(headline, doubts)}", style)
    if reason:
        screen.say(reason.strip(), lead="  ")


def _obstacles(screen: Screen, turn: Json, explain: bool = True) -> None:
    sum_up_checks(screen, turn["checks"], explain)
    if turn["tampered"]:
        screen.field("Protected", f"not as you left them: {', '.join(turn['tampered'])}", "red")


def _work(screen: Screen, turns: Sequence[Json]) -> None:
    names = list(dict.fromkeys(name for turn in turns for name in turn["files"]))
    # A turn names only its first files.
    total = max([len(names), *(turn["files_changed"] for turn in turns)])
    screen.field("Changed", phrases.files(names, total))
    if published := next((turn for turn in reversed(turns) if turn["commit"]), None):
        screen.field("Commit", f"{published['commit'][:12]} on {published['branch'] or 'no branch'}")
