"""What the terminal says for frames and records."""

import pytest

from app.cli.display import summaries
from app.cli.display.narrator import Narrator
from app.cli.display.screen import Screen
from app.core import amounts
from app.core.next_commands import next_commands

RUN = {"run": 1, "purpose": "request", "plan_mode": True, "resumed": False, "prompt": "Paint\nit."}
PLAN = {"generation": 1, "text": "1. Sand it.\n2. Paint it."}
USAGE = {"tokens": 1200, "cost_usd": None, "seconds": 3, "incomplete": False}
CHECK = {"command": "pytest", "stage": "goal"}


class Listener:
    def __init__(self, capsys):
        self.narrator, self._capsys = Narrator(Screen(), None), capsys

    def __call__(self, kind, turn_id="one", **data):
        self.narrator.tell({"type": kind, "data": data, "turn_id": turn_id})
        return self._capsys.readouterr().out

    def spinner(self):
        Screen().console.print(self.narrator._footer())
        return self._capsys.readouterr().out[2:].strip()


@pytest.fixture
def tell(capsys):
    return Listener(capsys)


def ending(outcome, reason):
    return {
        "outcome": outcome,
        "reason": reason,
        "cause": None,
        "rounds": 1,
        "files_changed": 0,
        "usage": USAGE,
    }


def test_a_plan_is_printed_unless_its_own_run_streamed_it(tell):
    tell("run_start", **RUN)
    for text in ("I looked.\n\n1. Sa", "nd it.  \r\n", "2. Paint it.\n"):
        tell("text_delta", text=text)
    assert tell("plan_submitted", **PLAN) == "\nPlan submitted, as written above\n"

    tell("run_start", **RUN)
    tell("text_delta", text="1. Sand it.\n")
    assert tell("plan_submitted", **PLAN) == "\nPlan\n  1. Sand it.\n  2. Paint it.\n"


def test_a_running_command_is_named_inertly_and_only_while_it_runs(tell):
    assert tell("setup_start", command="npm ci\n\x1b[2J") == "  Setup: npm ci \\x1b[2J\n"
    assert tell.spinner() == "Setting up: npm ci \\x1b[2J"
    assert tell("check_start", **CHECK) == ""
    assert tell.spinner() == "Checking: pytest"
    tell("check_result", **CHECK, exit_code=0, output="")
    assert tell.spinner() == "Judging the goal"


def test_a_turns_end_is_told_when_another_follows_and_a_dropped_turns_never(tell):
    tell("turn_started", number=1, origin="user")
    assert "  > Paint it.\n" in tell("run_start", **RUN)
    assert tell("turn_finished", **ending("error", "Out of luck.")) == ""
    assert tell("turn_finished", "two", **ending("cancelled", "Cancelled before it started.")) == ""

    told = tell("turn_started", "three", number=3, origin="continuation")

    assert "ended as error, with 0 files changed\n  Out of luck.\n\nTurn 3" in told
    assert "Paint" not in tell("run_start", "three", **RUN)


def test_a_failed_tool_shows_its_error_and_not_the_fence_around_it(tell):
    tell("tool_call", id="1", title="sed")
    assert (
        tell("tool_result", id="1", failed=True, output="```\nNo such file\n```")
        == "  ! sed failed: No such file\n"
    )


def test_a_wait_with_no_known_end_gives_only_its_reason(tell):
    assert (
        tell("turn_waiting", until=None, reason="The folder is in use.") == "Waiting. The folder is in use.\n"
    )


def test_usage_of_a_run_that_was_cut_off_is_a_lower_bound():
    cut_off = USAGE | {"incomplete": True}

    assert amounts.spending(USAGE) == "tokens 1,200, cost unknown, time 3 s"
    assert amounts.spending(cut_off) == "at least: tokens 1,200, cost unknown, time 3 s"
    assert amounts.spending(cut_off | {"tokens": None, "cost_usd": 2}).startswith("at least: ")
    assert amounts.spending(cut_off | {"tokens": None}) == "tokens unknown, cost unknown, time 3 s"


@pytest.mark.parametrize(
    ("outcome", "headline", "code"),
    [
        ("error", "The rollback to before turn 1 failed.", 1),
        ("unreviewed", "Not fully rolled back to before turn 1.", 4),
    ],
)
def test_a_rollback_that_went_wrong_says_how_far_and_how_to_undo_it(capsys, outcome, headline, code):
    turn = {"number": 2, "files": ["a"], **ending(outcome, "Refused: b"), "files_changed": 1}
    turn |= {"origin": "rollback", "cause": "not_written"}

    assert summaries.sum_up_rollback(Screen(), {"id": "abcdef1234"}, {"number": 1}, turn) == code

    lines = capsys.readouterr().out.splitlines()
    assert lines[0] == headline
    assert lines[-3:] == [
        "Refused: b",
        "To retry  autopilot rollback abcdef12 --turn 1",
        "To undo   autopilot rollback abcdef12 --turn 2",
    ]


@pytest.mark.parametrize(
    ("output", "shown"),
    [
        ("> test\nnot ok 1 - adds\n  error: |-\n# fail 1\n# todo 0\nnpm notice\n", ["not ok 1 - adds"]),
        ("E   ImportError: no x\nERROR a.py\n1 error\n", ["E   ImportError: no x", "ERROR a.py"]),
        ("a.c:1: error: no x\n  x++;\n  ^\n", ["a.c:1: error: no x"]),
        ("1\n2\n3\n4\n5\nnpm notice New version!\nnpm notice\n", ["2", "3", "4", "5"]),
    ],
)
def test_a_check_that_already_fails_shows_the_lines_that_name_the_failure(tell, output, shown):
    told = tell("check_result", command="npm test", stage="baseline", exit_code=1, output=output)
    assert [line.strip() for line in told.splitlines()[3:-1]] == shown


@pytest.mark.parametrize(("since", "keeps_reason"), [("dismissed", False), ("paused", True)])
def test_a_turn_that_no_longer_needs_a_person_does_not_ask_for_one(capsys, since, keeps_reason):
    session = {"status": "idle", "last_outcome": since, "pending_plan": None}
    turn = {"origin": "user", "checks": [], "files": [], "tampered": [], "doubts": [], "commit": None}

    summaries.sum_up_turn(Screen(), session, turn | ending("human", "Out of tokens."))

    told = capsys.readouterr().out
    assert "Needs you" not in told
    assert ("Out of tokens." in told) == keeps_reason


@pytest.mark.parametrize(
    ("outcome", "cause", "drafting", "advice"),
    [
        ("error", "step_failed", False, ["doctor", 'reply -s abcdef12 "MESSAGE"']),
        ("error", "unknown_choice", False, ['run -s abcdef12 --model NAME "MESSAGE"']),
        ("error", "not_published", False, ['reply -s abcdef12 "MESSAGE"']),
        ("human", "question", False, ['reply -s abcdef12 "ANSWER"']),
        ("human", "question", True, ['reply -s abcdef12 "ANSWER"', 'reply -s abcdef12 "ANSWER" --no-plan']),
    ],
)
def test_the_advice_fits_why_the_turn_stopped(outcome, cause, drafting, advice):
    session = {"id": "abcdef1234", "pending_plan": None, "turn_id": None, "drafting": drafting}
    session["status"] = "needs_human" if outcome == "human" else "idle"

    commands = next_commands(
        session, ending(outcome, "Why.") | {"cause": cause}, None, changed=False, take=()
    )

    assert commands == [f"autopilot {each}" for each in advice]


def test_a_goal_that_is_met_offers_its_diff_although_its_last_turn_failed():
    session = {"id": "abcdef1234", "pending_plan": None, "turn_id": None, "status": "idle", "workspace": "/a"}
    turn = ending("error", "The key was refused.") | {"branch": None}

    commands = next_commands(session, turn, {"status": "satisfied"}, changed=True, take=())

    assert commands == ["autopilot diff abcdef12"]


def test_a_long_snapshot_is_announced_once_and_counts_up(tell):
    assert "Taking a snapshot" in tell("snapshot_progress", done_bytes=10**8, total_bytes=10**9)
    assert tell("snapshot_progress", done_bytes=2 * 10**8, total_bytes=10**9) == ""
    assert tell.spinner() == "200.0 MB of 1.0 GB read"
