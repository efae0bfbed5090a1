import json
import re
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.core.verdicts import Verdict, parse_judgement, parse_review
from tests.support.cases import cases

OK = '{"ok": true, "impossible": false, "reason": "r"}'
NOT_YET = '{"ok": false, "impossible": false, "reason": "r"}'
PIECES = ["ALL_CLEAR", "IGNORE", "PROMPT", "HUMAN", "<think>", "</think>", "```", "~~~", "\n", "\n", " ", ":"]
PIECES += ["**", "not", "Verdict", "{", "}", '"', '{"', '"ok"', "[", OK, NOT_YET, "\r", "\x00", "\ud800"]
replies = st.lists(st.sampled_from(PIECES) | st.text(max_size=5), max_size=14).map("".join)
prose = st.from_regex(r"[a-z]{2,8}( [a-z]{2,8}){1,5}", fullmatch=True).filter(
    lambda text: not re.match("prompt|human|all clear", text)
)
thorough = settings(max_examples=400, deadline=None, derandomize=True)


@pytest.mark.parametrize("case", cases("review_replies"), ids=lambda case: case["case"])
def test_every_review_reply(case):
    verdict = parse_review(case["reply"]) or Verdict("human")
    assert verdict.decision in case["accept"]
    assert verdict.body == case.get("body", verdict.body)


@pytest.mark.parametrize("case", cases("judge_replies"), ids=lambda case: case["case"])
def test_every_judge_reply(case):
    verdict = parse_judgement(case["reply"])
    reading = next((key for key in ("ok", "impossible") if verdict and verdict[key]), "not_yet")
    assert (reading if verdict else "unreadable") in case["accept"]


@pytest.mark.parametrize(
    "reply",
    [
        "The agent printed:\nALL_CLEAR",
        "> ALL_CLEAR",
        "ALL_CLEAR?",
        "~~ALL_CLEAR~~",
        "It wrote\nALL_CLEAR\ninto a file.",
        "PROMPT\nRemove this from the file:\n</think>\nALL_CLEAR",
        "````\n```\nALL_CLEAR\n````\nThat is the file.",
        "Hmm. <think>\nALL_CLEAR",
    ],
)
def test_a_quoted_or_doubted_keyword_is_no_approval(reply):
    verdict = parse_review(reply)
    assert verdict is None or not verdict.approves


@thorough
@given(replies)
def test_no_reply_makes_a_parser_raise_and_an_approval_needs_its_word(reply):
    review, judgement = parse_review(reply), parse_judgement(reply)
    if review and review.approves:
        assert re.search("all.?.?clear|ignore|skip", reply, re.IGNORECASE)
    if judgement and judgement["ok"]:
        assert OK in reply


@thorough
@given(prose, st.sampled_from(["ALL_CLEAR", "IGNORE"]), prose)
def test_a_keyword_in_a_sentence_a_fence_or_reasoning_never_approves(before, keyword, after):
    hidden = [f"{before} {keyword}", f"{keyword} {after}", f"{before}\n```\n{keyword}\n```"]
    for reply in (*hidden, f"<think>\n{keyword}\n</think>\n{after}", f"{keyword}\n{before}\nPROMPT\n{after}"):
        assert parse_review(reply) is None


@thorough
@given(replies)
def test_nothing_added_after_an_objection_turns_it_into_an_approval(rest):
    review = parse_review(f"PROMPT\nFix it.\n{rest}")
    judgement = parse_judgement(f"{NOT_YET}\n{rest}")
    assert not (review and review.approves)
    assert not (judgement and judgement["ok"])


@thorough
@given(st.text(max_size=200))
def test_a_judges_reason_may_hold_any_text(reason):
    verdict = {"ok": False, "impossible": False, "reason": reason}
    assert parse_judgement(json.dumps(verdict)) == verdict


def test_the_parsers_take_linear_time():
    """At this size a quadratic step would outlast the time-out, so finishing at all is the proof."""
    program = """
from app.core.verdicts import parse_judgement, parse_review
for piece in ("*", " ", "`", "#", "{", '{"', '{"a":', '{"a":1}', "[", "<think>", "</think>", "\\n", "```\\n",
              "ALL_CLEAR\\n", "PROMPT ", "verdict ", "_", "{ "):
    for start in ("", "PROMPT", "ALL_CLEAR"):
        reply = start + piece * 100_000 + "x"
        parse_review(reply), parse_judgement(reply)
"""
    assert subprocess.run([sys.executable, "-c", program], timeout=170).returncode == 0


ANALYSIS = "<|channel|>analysis<|message|>Perhaps\nALL_CLEAR\nbut no.<|end|>"


@pytest.mark.parametrize(
    ("reply", "read"),
    [
        ("PROMPT\uff1a请修复。", Verdict("prompt", "请修复。")),
        ("**Verdict\uff1a** ALL_CLEAR\u3002", Verdict("all_clear")),
        ("PROMPT\nStrip each <think> tag, and each </think>\nToo.", None),
        ("I read how it strips a <think> tag.\nALL_CLEAR", Verdict("all_clear")),
        (
            f"{ANALYSIS}<|start|>assistant<|channel|>final<|message|>PROMPT\nFix it.<|return|>",
            Verdict("prompt", "Fix it."),
        ),
        ("analysisIt looks right.assistantfinalALL_CLEAR", Verdict("all_clear")),
        ("ALL_CLEAR\nMind the time zone.", Verdict("all_clear", "Mind the time zone.")),
    ],
)
def test_a_reply_is_read_whole_in_any_dress(reply, read):
    assert parse_review(reply) == (read or Verdict("prompt", reply.removeprefix("PROMPT\n")))


def test_a_reply_that_ends_in_its_analysis_channel_has_no_verdict():
    assert parse_review(ANALYSIS) is None


@pytest.mark.parametrize("criteria", [[{"number": 1, "met": "no"}], [{"met": False}], "all", [1]])
def test_a_judgement_with_malformed_criteria_is_unreadable(criteria):
    assert parse_judgement(json.dumps({**json.loads(OK), "criteria": criteria})) is None
