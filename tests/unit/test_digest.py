import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.core import digest
from app.core.activity import Excerpt, describe_tool_call, describe_tool_result
from app.core.digest import RunReport
from app.core.evidence import CheckResult, Evidence
from app.core.failures import NoRoom
from app.core.prompts import fence
from app.core.review.changes import FileChange


@given(st.lists(st.text("ab", max_size=50), max_size=30))
def test_an_excerpt_keeps_the_start_and_the_end(pieces):
    excerpt, whole = Excerpt(90), "".join(pieces)
    for piece in pieces:
        excerpt.add(piece)
    assert str(excerpt).startswith(whole[:30])
    assert str(excerpt).endswith(whole[-60:])
    assert (str(excerpt) == whole) == (len(whole) <= 90)


@given(st.text("`a\n", max_size=30))
def test_nothing_in_a_fenced_text_can_close_its_fence(text):
    assert fence(text).split("\n")[0] not in text


HUGE = "x" * 300_000
FILES = [FileChange(f"file{number}", "added", {}, "+a\n") for number in range(500)]
BACKGROUND = digest.Background(
    "The request.",
    rules={"AGENTS.md": HUGE + "END OF RULES"},
    findings=[HUGE + "END OF FINDING"],
    runs=[RunReport(HUGE, HUGE + "END OF RUN")],
    warnings=["Deleted test: test_a"],
    evidence=Evidence((CheckResult("pytest", 1, HUGE + "END OF CHECK"),), ("tests/b.py",)),
)


@pytest.mark.parametrize("room", [6000, 20_000, 300_000])
def test_a_huge_background_keeps_its_ends_and_leaves_the_diff_room(room):
    form = digest.work_form(BACKGROUND, FILES, room, fresh=True, in_parts=True)
    text = form.around("y" * form.room)
    assert (len(text) <= room, form.room > room // 8) == (True, True)
    assert all(f"END OF {part}" in text for part in ("RULES", "FINDING", "CHECK", "RUN"))


def test_a_request_is_never_cut():
    with pytest.raises(NoRoom, match="The request"):
        digest.work_form(digest.Background(HUGE), FILES, 100_000, fresh=True)


@pytest.mark.parametrize(
    ("title", "arguments", "shown"),
    [
        ("pytest -q", '{"command": "pytest -q"}', "pytest -q"),
        ("Edit a.py", '{"path": "a.py", "old": "x"}', 'Edit a.py {"old": "x"}'),
        ("ls", "not JSON", "ls not JSON"),
    ],
)
def test_a_tool_call_says_nothing_twice(title, arguments, shown):
    assert describe_tool_call(title, arguments) == f"\n[tool call] {shown}\n"


def test_a_tools_error_is_kept_whole_and_without_colour():
    error = "line\n" * 300
    assert describe_tool_result(True, f"\x1b[31m{error}\x1b[0m") == f"[tool failed] {error}\n"
