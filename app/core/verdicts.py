"""Reading what reviewers and judges reply. Decoration is forgiven; an approval is never guessed."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, TypeGuard

from app.core.fences import unquoted_lines

Decision = Literal["all_clear", "ignore", "prompt", "human"]


@dataclass(frozen=True, slots=True)
class Verdict:
    decision: Decision
    body: str = ""

    @property
    def approves(self) -> bool:
        return self.decision in ("all_clear", "ignore")


_OPENING_TAG = re.compile(r"<(?:think|thinking|reasoning)>", re.IGNORECASE)
_CLOSING_TAG = re.compile(r"</(?:think|thinking|reasoning)>", re.IGNORECASE)
_OPEN_REASONING = re.compile(rf"^ *+{_OPENING_TAG.pattern}|{_OPENING_TAG.pattern} *+$", re.IGNORECASE)
# gpt-oss's channels, where a server leaves the markers in, or takes only them out.
_CHANNELS = re.compile(r"<\|(?:start|channel)\|>|analysis[A-Z]|(?:assistant)?final[A-Z{]")
_FINAL_CHANNEL = re.compile(r"<\|channel\|>final[^\n]{,40}?<\|message\|>|(?:^|assistant)final")
_END_MARKER = re.compile(r"<\|(?:return|end)\|>\Z")
_FENCE = re.compile(r" *+(`{3,}+|~{3,}+)([^`]*+)")
_LABEL = r"(?:(?:my |final )?(?:verdict|decision|answer)[*_ ]*+[:\uff1a])"
_LEAD = rf"[#*_`\[\s✅]*+{_LABEL}?[*_`\[\s]*+"
_APPROVAL = re.compile(rf"{_LEAD}(all(?:\\?_|[ -])?clear|ignore|skip)[*_`\].!\u3002\s✅]*+", re.IGNORECASE)
_OBJECTION = re.compile(rf"{_LEAD}(prompt|human)(?![^\W_]|_\w)[*_`\]]*+(.*)", re.IGNORECASE)
_SEPARATOR = re.compile(r"\s*+(?:[:\uff1a][*_]*+|[-\u2013\u2014](?=\s)|\.?\s*+$)")


def parse_review(reply: str) -> Verdict | None:
    """The reviewer's verdict, or None if the reply is unreadable."""
    maybe_reasoning, answer = _split_reasoning(reply)
    lines = _unfenced(answer.strip().split("\n"))
    found = list(_keyword_lines(lines))
    decisions = {verdict.decision for _, verdict in found}
    if decisions == {"prompt", "human"}:
        found = [each for each in found if each[1].decision == "human"]
    elif len(decisions) != 1:
        return None
    index, verdict = found[0]
    if verdict.approves:
        objected = any(not each.approves for _, each in _keyword_lines(maybe_reasoning.split("\n")))
        remarks = "\n".join(lines[index + 1 :]).strip()
        return Verdict(verdict.decision, remarks) if _stands_alone(lines, index) and not objected else None
    body = "\n".join(_unfenced("\n".join([verdict.body, *lines[index + 1 :]]).strip().split("\n"))).strip()
    return Verdict(verdict.decision, body) if body or verdict.decision == "human" else None


def _split_reasoning(reply: str) -> tuple[str, str]:
    """Text that is probably reasoning but lacks its opening tag, and the answer."""
    text = reply.replace("\r\n", "\n").replace("\r", "\n").lstrip("\ufeff").strip()
    if _CHANNELS.match(text):
        final = _FINAL_CHANNEL.search(text)
        return "", _END_MARKER.sub("", text[final.end() :]).strip() if final else ""
    opened, closed = _OPENING_TAG.match(text), _CLOSING_TAG.search(text)
    if not closed:
        return "", "" if opened else text
    before, after = text[: closed.start()], text[closed.end() :].strip()
    if opened:
        return "", "" if _OPENING_TAG.match(after) else after
    # In mid-line, a closing tag is the subject of a sentence.
    ends_a_line = before.endswith("\n") or text.startswith("\n", closed.end())
    in_a_body = _OBJECTION.match(text) and not any(_keyword_lines(after.split("\n")))
    return (before, after) if ends_a_line and not in_a_body else ("", text)


def _unfenced(lines: list[str]) -> list[str]:
    wrapped = len(lines) > 1 and _FENCE.fullmatch(lines[0]) and _FENCE.fullmatch(lines[-1])
    return lines[1:-1] if wrapped and not any(map(_FENCE.fullmatch, lines[1:-1])) else lines


def _keyword_lines(lines: list[str]) -> Iterator[tuple[int, Verdict]]:
    in_body = False
    for index, line in unquoted_lines(lines, _FENCE):
        if approval := _APPROVAL.fullmatch(line):
            yield index, Verdict("all_clear" if approval[1][0] in "aA" else "ignore")
        elif objection := _OBJECTION.match(line):
            word, rest = objection.groups()
            separator = _SEPARATOR.match(rest)
            # "Prompt the user" is prose, and so is "prompt: ..." inside a body.
            if (word.isupper() and rest[:1].isspace()) or (separator and (word.isupper() or not in_body)):
                in_body = True
                body = rest[separator.end() :] if separator else rest
                yield index, Verdict("prompt" if word[0] in "pP" else "human", body.strip())


def _stands_alone(lines: list[str], index: int) -> bool:
    """An approval opens the reply, or closes it without being introduced as a quotation."""
    before = [line.strip("#*_ \t") for line in lines[:index] if line.strip()]
    if not before or re.fullmatch(_LABEL, before[-1].removesuffix(":") + ":", re.IGNORECASE):
        return True
    return (
        index == len(lines) - 1
        and not before[-1].endswith(":")
        and not any(map(_OPEN_REASONING.search, before))
    )


def is_well_formed_verdict(verdict: object) -> TypeGuard[dict[str, Any]]:
    return (
        isinstance(verdict, dict)
        and isinstance(verdict.get("ok"), bool)
        and isinstance(verdict.get("impossible"), bool)
        and isinstance(verdict.get("reason"), str)
    )


def _are_criteria(criteria: object) -> bool:
    return isinstance(criteria, list) and all(
        isinstance(each, dict) and type(each.get("number")) is int and isinstance(each.get("met"), bool)
        for each in criteria
    )


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(fields := dict(pairs)) < len(pairs):
        raise ValueError("repeated key")
    return fields


_OBJECT_START = re.compile(r'\{\s*+"')
_DECODER = json.JSONDecoder(strict=False, object_pairs_hook=_without_repeats)


def parse_judgement(reply: str) -> dict[str, Any] | None:
    """The judge's one JSON verdict, or None if the reply is unreadable."""
    maybe_reasoning, answer = _split_reasoning(reply)
    candidates, position = [], 0
    while start := _OBJECT_START.search(answer, position):
        try:
            value, position = _DECODER.raw_decode(answer, start.start())
        except ValueError, RecursionError:
            return None
        if "ok" in value:
            candidates.append(value)
    if not candidates or any(each != candidates[0] for each in candidates):
        return None
    verdict = candidates[0]
    if not (is_well_formed_verdict(verdict) and _are_criteria(verdict.get("criteria") or [])):
        return None
    return None if verdict["ok"] and (verdict["impossible"] or '"ok"' in maybe_reasoning) else verdict
