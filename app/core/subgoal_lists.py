"""Reads subgoals from a Markdown list: a user's file, or the plan that an agent drafts."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from textwrap import dedent

from app.core.failures import Invalid
from app.core.subgoals import Subgoal, check_subgoals

_ITEM = re.compile(
    r"( *)(?:[-*+•]|(\d{1,9})[.)]|(?=\[[ xX]\] ))(?: +|$|(?=\[[ xX]\] ))(?:\[([ xX])\](?: +|$))?(.*)"
)
_FIELD = re.compile(r"[*_]*(after|check)[*_]*:[*_]* +(.+)", re.IGNORECASE)
_HEADING = re.compile(r" {0,3}#{1,6} +[*_]*(.*?)[*_:# ]*")
_RULE = re.compile(r" *([-*_])(?: *\1){2,} *")
_FENCE = re.compile(r" *(```|~~~)")
_COMMENT = re.compile(r"^ *<!--.*?-->", re.DOTALL | re.MULTILINE)
_NOTHING = ("none", "nothing", "-")


@dataclass
class _Item:
    indent: int
    label: int | None  # the number that it is written with
    ticked: bool
    text: str
    below: list[str] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class SplitPlan:
    subgoals: tuple[Subgoal, ...]
    criteria: tuple[str, ...]  # of the whole


def parse_subgoals(text: str) -> tuple[Subgoal, ...]:
    """Each outermost item that is not ticked. Raises Invalid over an `after` that names no item."""
    items = _items(_lines(text))
    labels = [each.label for each in items]
    if None in labels or len(set(labels)) < len(labels):
        labels = list(range(1, len(items) + 1))
    wanted = [label for label, item in zip(labels, items, strict=True) if item.text and not item.ticked]
    numbers = {label: number for number, label in enumerate(wanted, 1)}
    subgoals = []
    for label, item in zip(labels, items, strict=True):
        if label in numbers:
            intent, criteria, checks, after = _parts(item)
            if unknown := [each for each in after if each not in labels]:
                raise Invalid(
                    f"Item {label} comes after {unknown[0]}, but there is no such item.", "subgoals"
                )
            open_before = tuple(numbers[each] for each in dict.fromkeys(after) if each in numbers)
            subgoals.append(Subgoal(numbers[label], intent, criteria, checks, open_before))
    return tuple(subgoals)


def read_split_plan(plan: str, need_checks: bool) -> SplitPlan | None:
    """None if it does not split the goal. Raises Invalid if it does so wrongly."""
    subgoals = parse_subgoals(_section(plan, "subgoals"))
    if len(subgoals) < 2:
        return None
    check_subgoals(subgoals, need_checks)
    whole = _items(_lines(_section(plan, "done when")))
    return SplitPlan(subgoals, tuple(filter(None, (_joined(each) for each in whole))))


def _lines(text: str) -> list[str]:
    return _COMMENT.sub("", text.removeprefix("\ufeff")).expandtabs(4).splitlines()


def _with_quoting(lines: Sequence[str]) -> Iterator[tuple[str, bool]]:
    """Each line, and whether it belongs to a fenced block."""
    fence = ""
    for line in lines:
        found = _FENCE.match(line)
        yield line, bool(fence or found)
        if found and fence in ("", found[1]):
            fence = "" if fence else found[1]


def _section(text: str, name: str) -> str:
    """What stands under a heading, up to the next that is no deeper."""
    kept, depth = [], 0
    for line, quoted in _with_quoting(_lines(text)):
        if not quoted and (heading := _HEADING.fullmatch(line)):
            level = len(line.lstrip()) - len(line.lstrip().lstrip("#"))
            if heading[1].lower() == name:
                depth = level
            elif level <= depth or heading[1].lower() == "done when":
                depth = 0
        if depth:
            kept.append(line)
    return "\n".join(kept)


def _items(lines: Sequence[str]) -> list[_Item]:
    """Headings, and paragraphs at the margin, belong to no item."""
    items: list[_Item] = []
    item, after_blank = None, False
    for line, quoted in _with_quoting(lines):
        indent = len(line) - len(line.lstrip())
        is_inside = item is not None and indent >= item.indent + 2
        if not (quoted or is_inside) and (_RULE.fullmatch(line) or _HEADING.fullmatch(line)):
            item = None
        elif not (quoted or is_inside) and (found := _ITEM.fullmatch(line)):
            item = _Item(
                indent, int(found[2]) if found[2] else None, found[3] in ("x", "X"), found[4].strip()
            )
            items.append(item)
        elif item and (is_inside or not (after_blank and line.strip())):
            item.below.append(line)
        else:
            item = None
        after_blank = not (line.strip() or quoted)
    return items


def _parts(item: _Item) -> tuple[str, tuple[str, ...], tuple[str, ...], list[int]]:
    """Its intent, criteria, checks and `after`. Text below it goes on with what it follows."""
    intent, criteria, checks, after = [item.text], list[list[str]](), [], []
    going_on, ticked_indent = intent, None
    for line, quoted in _with_quoting(dedent("\n".join(item.below)).splitlines()):
        nested = None if quoted else _ITEM.fullmatch(line)
        if nested and (ticked_indent is None or len(nested[1]) <= ticked_indent):
            ticked_indent = len(nested[1]) if nested[3] in ("x", "X") else None
        named = None if quoted else _FIELD.fullmatch((nested[4] if nested else line).strip())
        if ticked_indent is not None:
            continue
        if named and named[1].lower() == "check":
            checks.append(_unquoted(named[2]))
        elif named and (numbers := _numbers(named[2])) is not None:
            after += numbers
        elif nested:
            criteria.append(going_on := [nested[4]])
        else:
            going_on.append(line.rstrip() if quoted else line.strip())
    texts = ("\n".join(each).strip() for each in criteria)
    return "\n".join(intent).strip(), tuple(filter(None, texts)), tuple(checks), after


def _joined(item: _Item) -> str:
    return " ".join(" ".join((item.text, *item.below)).split())


def _unquoted(command: str) -> str:
    found = re.fullmatch(r"(`+) ?(.+?) ?\1\.?", command)
    return found[2] if found else command


def _numbers(text: str) -> list[int] | None:
    """None for words, as in "After: the page loads at once", which are a criterion."""
    if text.strip(" .").lower() in _NOTHING:
        return []
    if not re.fullmatch(r"(?:\d{1,9}+|[#,&. ]|and|(?:subgoal|item|step|task)s?)++", text, re.IGNORECASE):
        return None
    return [int(each) for each in re.findall(r"\d{1,9}", text)]
