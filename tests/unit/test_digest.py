from hypothesis import given
from hypothesis import strategies as st

from app.core import digest
from app.core.digest import Excerpt, Message, RunReport
from app.core.evidence import Changes, CheckResult, Evidence
from app.core.prompts import fence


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


def test_fifty_rounds_of_huge_runs_still_fit_a_context_window_and_keep_their_ends():
    huge = "x" * 300_000
    changes = Changes(1, ("a.py",), huge + "END OF PATCH", ("Deleted test: test_a",))
    evidence = Evidence((CheckResult("pytest", 1, huge + "END OF CHECK"),), ("tests/b.py",))
    history = []
    for _ in range(50):
        run = RunReport(huge, huge + "END OF RUN", changes)
        text = digest.work_digest([run], changes, evidence, digest.review_room(history), changes)
        assert all(f"END OF {part}" in text for part in ("PATCH", "CHECK", "RUN"))
        assert text.index("tests/b.py") < text.index("Deleted test") < text.index("xxx")
        history.append(Message("user", text))
    assert sum(len(each.text) for each in history) < 600_000
