import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.core.review.changes import FileChange
from app.core.review.parts import ReviewedPart, combined_verdict, parts_to_review
from app.core.verdicts import Verdict

CLEAR = Verdict("all_clear")


def file(path, patch="+a\n"):
    return FileChange(path, "added", {path: "1"}, patch)


lines = st.lists(
    st.tuples(st.sampled_from(["+", "@@ ", "é\r"]), st.integers(0, 900)), min_size=1, max_size=12
)
patches = st.lists(
    lines.map(lambda found: "".join(f"{a}{'§' * n}\n" for a, n in found)), min_size=1, max_size=6
)


@settings(deadline=None, derandomize=True)
@given(patches, st.lists(st.integers(600, 4000), min_size=1, max_size=3), st.randoms())
def test_parts_fit_and_hold_every_row_once_however_the_room_changes(patches, rooms, random):
    files, reviewed, shown = [file(f"f{number}", it) for number, it in enumerate(patches)], [], ""
    while parts := parts_to_review(files, reviewed, room := random.choice(rooms)):
        part = random.choice(parts)
        assert len(part.text.encode()) <= room
        reviewed.append(ReviewedPart(part.spans, CLEAR))
        shown += part.text
    assert shown.count("§") == "".join(patches).count("§")
    assert combined_verdict(files, reviewed) == CLEAR


def test_approvals_that_leave_a_row_out_are_no_approval():
    files = [file("a", "+a\n" * 500)]
    reviewed = [ReviewedPart(part.spans, CLEAR) for part in parts_to_review(files, [], 600)]
    with pytest.raises(ValueError, match="No review covered all of a"):
        combined_verdict(files, reviewed[:-1])


def test_a_test_goes_with_the_file_that_it_is_named_after():
    paths = ["src/a.py", "src/b.py", "tests/test_a.py", "tests/test_b.py"]
    parts = parts_to_review([file(path, f"{path}\n".rjust(290)) for path in paths], [], 600)
    assert [part.text.split() for part in parts] == [paths[::2], paths[1::2]]


def test_no_objection_is_crowded_out_by_long_ones():
    bodies = [*(f"{number}{'x' * 30_000}" for number in range(20)), "The short one."]
    verdict = combined_verdict([], [ReviewedPart((), Verdict("prompt", body)) for body in bodies])
    assert ("The short one." in verdict.body, len(verdict.body) < 40_000) == (True, True)


def test_only_the_part_that_held_a_file_can_waive_it():
    files = [file(path, f"{path}\n".rjust(400)) for path in ("a.py", "b.py")]
    first, second = parts_to_review(files, [], 600)
    waivers = Verdict("all_clear", "WAIVE a.py: Asked for.\nWAIVE b.py: Surely fine.")
    verdict = combined_verdict(files, [ReviewedPart(first.spans, waivers), ReviewedPart(second.spans, CLEAR)])
    assert verdict.body == "WAIVE a.py: Asked for."
