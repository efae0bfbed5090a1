from dataclasses import replace

import pytest

from app.core.failures import Invalid
from app.core.family import next_step, sent_back
from app.core.goal import Goal, retrying
from app.core.options import SessionOptions
from app.core.subgoal_lists import parse_subgoals, read_split_plan
from app.core.subgoals import Subgoal
from app.core.usage import Usage
from app.store.records import Session
from app.supervisor.goal.family import child_options


def family(*states, after=None, **terms):
    rows = (
        Subgoal(number, f"Part {number}", state=state, after=(after or {}).get(number, ()))
        for number, state in enumerate(states, 1)
    )
    return Goal(subgoals=tuple(rows), **terms)


def step_of(goal):
    step = next_step(goal, Usage())
    return (
        [each.number for each in step.start],
        step.land and step.land.number,
        step.pause and step.pause.cause,
    )


SPENT = {"token_budget": 5, "usage": Usage(5)}


@pytest.mark.parametrize(
    ("goal", "expected"),
    [
        (family(*["waiting"] * 5), ([1, 2, 3], None, None)),
        (family("ready", "ready", "waiting", parallel=2), ([], 1, None)),
        (family("landed", "working", "waiting", "waiting", after={3: (2,), 4: (1,)}), ([4], None, None)),
        (family("asks", "working"), ([], None, None)),
        (family("stopped", "waiting", parallel=1), ([2], None, None)),
        (family("stopped", "waiting", after={2: (1,)}), ([], None, "subgoal_stopped")),
        (family("stopped", "asks"), ([], None, "subgoal_asks")),
        (family("ready", "waiting", **SPENT), ([], 1, None)),
        (family("landed", "waiting", **SPENT), ([], None, "token_budget")),
        (family("landed", "rolled_back", **SPENT), ([], None, None)),
    ],
)
def test_what_a_family_does_next(goal, expected):
    assert step_of(goal) == expected


def test_a_subgoal_that_is_sent_back_on_its_last_turn_is_out_of_turns():
    met = Goal(status="satisfied", turn_budget=2, uncounted_turn=True)
    assert sent_back(met, "A conflict.").status == "active"
    assert sent_back(replace(met, turns_used=1), "A conflict.").is_out_of_turns


@pytest.mark.parametrize(
    ("named", "setup"),
    [({}, ("npm ci",)), ({"setup": ("make",)}, ("make",)), ({"copy": ("node_modules/",)}, ())],
)
def test_the_lock_files_setup_serves_where_none_is_named(named, setup):
    parent = Session("1", SessionOptions("/project", "agent", "reviewer", **named), "/project", "default")
    assert child_options(parent, Goal(), "npm ci").setup == setup


def read(text):
    return [(each.intent, each.criteria, each.checks, each.after) for each in parse_subgoals(text)]


@pytest.mark.parametrize(
    "text",
    [
        "- One\n- Two",
        "\ufeff* One\r\n* Two\r\n",
        "1. One\n\n1. Two",
        " 9) One\n10) Two",
        "- [ ] One\n- [x] Done\n  - and its criterion\n- [ ] Two",
        "[ ] One\n[X] Done\n[ ] Two",
        "# Tonight\n\nSome words.\n\n    - One\n    - Two\n\n---\n\nMore words.",
        "## Front\n+ One\n## Back\n+ Two\n-\n",
        "- One\n<!--\n- Hidden\n-->\n\n```\n- Quoted\n```\n- Two",
    ],
)
def test_lists_are_read_as_people_write_them(text):
    assert read(text) == [("One", (), (), ()), ("Two", (), (), ())]


def test_nested_lines_are_criteria_unless_they_name_a_check_or_an_order():
    text = (
        "1. First\n2. Second,\n   wrapped\n\t- It works\n\t  well\n\t- [x] Ticked\n"
        "\t- **Check:** `make a`\n\t- after: 1\n\t- After: it is fast"
    )
    assert read(text)[1] == ("Second,\nwrapped", ("It works\nwell", "After: it is fast"), ("make a",), (1,))


def test_a_fenced_block_stays_in_its_item():
    assert read("- Print\n\n  ```\n  - a\n    b\n  ```\n")[0][:2] == ("Print\n\n```\n- a\n  b\n```", ())


def test_after_counts_the_ticked_items_as_the_file_does():
    assert read("- [x] Old\n- A\n- B\n  - after: 1 and 2")[1] == ("B", (), (), (1,))


@pytest.mark.parametrize("after", ["item 1", "Step 1.", "task #1", "subgoal 1"])
def test_after_may_say_what_it_counts(after):
    assert read(f"- A\n- B\n  - after: {after}")[1] == ("B", (), (), (1,))


def test_an_after_that_names_no_item_is_refused():
    with pytest.raises(Invalid, match="Item 2 comes after 7"):
        read("- A\n- B\n  - after: 7")


def test_only_the_lists_under_a_plans_headings_count():
    plan = "# Plan\n- A remark\n\n## Subgoals\n1. A\n2. B\n\n## Risks\n- None\n\n## Done when:\n- All works"
    split = read_split_plan(plan, need_checks=False)
    assert ([each.intent for each in split.subgoals], split.criteria) == (["A", "B"], ("All works",))


def test_a_retry_keeps_the_checks_of_what_has_landed():
    parts = (Subgoal(1, "One", checks=("one",), state="landed"), Subgoal(2, "Two", checks=("two",)))
    assert retrying(Goal(intent="All"), Goal(intent="All", subgoals=parts)).checks == ("one",)
