"""A judge's verdict on a goal, and on each of its criteria."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from app.core.prompts import bullets, paragraphs
from app.core.text import clean, clip

LONGEST_JUDGE_WAIT_S = 3600
REASON_CHARS = 16_000
EVIDENCE_CHARS = 1000


@dataclass(frozen=True, slots=True)
class CriterionVerdict:
    number: int  # from 1
    met: bool
    evidence: str


@dataclass(frozen=True, slots=True)
class Judgement:
    ok: bool
    impossible: bool
    reason: str
    wait_seconds: float = 0.0
    criteria: tuple[CriterionVerdict, ...] = ()

    @classmethod
    def of(cls, verdict: dict[str, Any]) -> Judgement:
        wait = verdict.get("wait_seconds")
        seconds = min(wait, LONGEST_JUDGE_WAIT_S) if isinstance(wait, int | float) and wait > 0 else 0
        criteria = tuple(
            CriterionVerdict(
                it["number"], it["met"], clean(clip(str(it.get("evidence") or ""), EVIDENCE_CHARS))
            )
            for it in verdict.get("criteria") or ()
        )
        reason = clean(clip(verdict["reason"], REASON_CHARS))
        return cls(verdict["ok"], verdict["impossible"], reason, seconds, criteria)

    def describe(self) -> str:
        found = (
            f"Criterion {it.number}, {'met' if it.met else 'unmet'}: {it.evidence}" for it in self.criteria
        )
        return paragraphs(self.reason, "\n".join(found))

    def unmet(self, criteria: Sequence[str]) -> list[str]:
        """Each unmet criterion, with what the judge found."""
        found = (each for each in self.criteria if not each.met)
        return [": ".join(filter(None, (criteria[each.number - 1], each.evidence))) for each in found]


def weigh_criteria(
    verdict: dict[str, Any], criteria: Sequence[str], last: Judgement | None
) -> dict[str, Any]:
    """Takes the criteria that the judge left out from last time. With one unmet, the goal is not met."""
    given = Judgement.of(verdict).criteria
    if verdict["ok"] and not given:
        return verdict  # a bare approval speaks for them all
    # Of two verdicts on one criterion, "unmet" counts.
    in_order = (*(last.criteria if last else ()), *sorted(given, key=lambda each: not each.met))
    by_number = {each.number: each for each in in_order}
    known = [asdict(each) for number, each in sorted(by_number.items()) if 1 <= number <= len(criteria)]
    verdict = verdict | {"criteria": known}
    if verdict["ok"] and (unmet := [each for each in by_number.values() if not each.met]):
        numbers = ", ".join(str(each.number) for each in unmet)
        return not_yet(
            verdict, paragraphs(verdict["reason"], f"But not every criterion is met: see {numbers}.")
        )
    return verdict


def weigh_findings(verdict: dict[str, Any], findings: Sequence[str]) -> dict[str, Any]:
    """The goal is not met over an objection of the reviewer's that no later review has cleared."""
    if not (verdict["ok"] and findings):
        return verdict
    return not_yet(verdict, f"No review has cleared what the reviewer found:\n{bullets(findings)}")


def not_yet(verdict: dict[str, Any], reason: str) -> dict[str, Any]:
    return {"ok": False, "impossible": False, "reason": reason, "criteria": verdict.get("criteria")}
