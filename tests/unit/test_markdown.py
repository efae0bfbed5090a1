"""Whatever an agent writes, a Markdown reader finds only text and code in it."""

import random
import re

import pytest
from markdown_it import MarkdownIt

from app.core.markdown import code, prose

READER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
# What GitHub links outside code: mentions, issues, commits, emoji, formulas and bare addresses.
LINKED = re.compile(r"[@#$]|://|www\.|:\w+:|\b[0-9a-f]{7,40}\b|(?i:gh-\d)")
PIECES = [
    *"`*_[]()<>!#@\\|~$&:-+=. \n\r\t\x1b\u2028\u202e",
    *("``", "```", "\n\n", "    ", "# ", "![a](http://x.test/a.png)", "<img src=x>", "@team", "#12", "GH-3"),
    *("www.x.test", "a@x.test", "deadbeef1", ":tada:", "&#64;", "word", "1.", "1)", "+1", "[^1]", "---"),
]


def assert_only_text(markdown):
    blocks = READER.parse(f"{markdown} and `own`".lstrip())
    assert [each.type for each in blocks] == ["paragraph_open", "inline", "paragraph_close"], markdown
    *found, own = blocks[1].children
    assert own.content == "own", markdown
    assert {each.type for each in found} <= {"text", "code_inline"}, markdown
    assert not [each for each in found if each.type == "text" and LINKED.search(each.content)], markdown
    assert markdown.isprintable()


@pytest.mark.parametrize("seed", range(10))
def test_no_mix_of_markup_gets_through(seed):
    chance = random.Random(seed)
    for _ in range(300):
        text = "".join(chance.choices(PIECES, k=chance.randint(1, 14)))
        assert_only_text(prose(text, chance.choice([10, 200])))
        assert_only_text(code(text, chance.choice([10, 200])))


def test_plain_sentences_stay_as_they_are():
    text = "I mended `add`, which didn't pass (twice). It's 2.5 times faster; try it!"
    assert prose(text, 200) == text


def test_a_path_becomes_code():
    assert prose("See src/a_b.py, then stop.", 200) == "See `src/a_b.py`, then stop."


def test_bold_words_lose_their_stars_and_a_glob_keeps_them():
    assert prose("It is **much faster** for src/**/a.py", 200) == "It is much faster for `src/**/a.py`"
