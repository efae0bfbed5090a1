"""How commands read their words, flags and standard input."""

import os
import sys

import click
import pytest

from app.cli.commands import inputs, options
from app.cli.commands.check import check
from app.cli.commands.goals import goal


@pytest.fixture
def pipe(monkeypatch):
    """The writing end of standard input."""
    ours, theirs = os.pipe()
    with open(ours) as reader, open(theirs, "wb", buffering=0) as writer:
        monkeypatch.setattr(sys, "stdin", reader)
        yield writer


@pytest.mark.parametrize("word", ["stop", "cancel", "status", "list", "resum"])
def test_one_word_is_no_intent(word):
    with pytest.raises(click.UsageError, match=r"pause, abandon, resume, retry\. `autopilot show`"):
        goal.main([word], standalone_mode=False)


@pytest.mark.parametrize(
    ("given", "words", "allowed"),
    [
        (["pytest", "-q", "-w", "-h"], ("pytest", "-q", "-w", "-h"), ()),
        (["--allow", "a b", "pytest", "--allow", "c"], ("pytest", "--allow", "c"), ("a b",)),
        (["pytest -q", "--allow", "c"], ("pytest -q",), ("c",)),
    ],
)
def test_flags_after_an_unquoted_check_are_its_own(given, words, allowed):
    read = check.make_context("check", given).params

    assert (read["words"], read["allow"]) == (words, allowed)


@pytest.mark.parametrize(
    ("given", "fields"),
    [
        ([], {}),
        (["--no-review", "--approve-plans"], {"autopilot": False, "plan_approval": "human"}),
        (["--review", "--no-approve-plans"], {"autopilot": True, "plan_approval": "auto"}),
    ],
)
def test_review_and_plan_approval_are_switched_on_or_off_or_left_alone(given, fields):
    seen = []
    command = click.command("run")(options.session_options(lambda flags: seen.append(flags.fields)))

    command.main(given, standalone_mode=False)

    assert seen == [fields]


def test_a_pipe_beside_an_argument_is_left_unread_with_a_note_unless_it_ended_empty(pipe, capsys):
    assert inputs.read_prompt("Fix these.", None) == "Fix these."
    assert "Standard input is not read" in capsys.readouterr().err

    pipe.close()
    assert inputs.read_prompt("Fix these.", None) == "Fix these."
    assert not inputs.read_feedback(None)
    assert capsys.readouterr().err == ""


def test_feedback_comes_from_a_pipe_but_a_silent_one_is_not_waited_for(pipe, capsys, monkeypatch):
    monkeypatch.setattr(inputs, "PIPE_PATIENCE_S", 0)
    assert inputs.read_feedback(None) is None
    assert "no feedback" in capsys.readouterr().err

    pipe.write(b"Use SQLite.\n")
    pipe.close()
    assert inputs.read_feedback(None) == "Use SQLite."
