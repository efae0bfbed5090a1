"""A session's report, as Markdown: from the record, with no model call, and a screen or two long.

Whatever is not the service's own words goes through `code` or `prose`.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from itertools import chain, groupby, zip_longest

from app.core import amounts
from app.core.doubts import KINDS, Doubt, in_words
from app.core.evidence import CheckResult, TestCounts
from app.core.goal import Goal
from app.core.markdown import code, prose
from app.core.next_commands import next_commands
from app.core.prompts import bullets, fence, paragraphs
from app.core.subgoals import Subgoal
from app.core.tally import Tests
from app.core.text import count
from app.supervisor.record.result import sentence
from app.supervisor.record.views import GoalView, SessionView, TurnView
from app.supervisor.report.facts import Facts
from app.workspace.git.repository import has_remote
from app.workspace.layout import is_git_url

MOST_DOUBTS = len(KINDS)  # so that each kind has a line
MOST_CRITERIA = 10
MOST_CHECKS = 5
MOST_FAILURES = 5
MOST_QUOTED_PARTS = 6
LINE_CHARS = 240
PARAGRAPH_CHARS = 700


def render(facts: Facts, for_others: bool = False) -> str:
    """`for_others` leaves out where the work is kept and what to type next."""
    sections = (
        ("Needs you", _needs(facts)),
        ("Doubts", bullets(_doubts(facts.tally.doubts))),
        ("Goal", paragraphs(_goal(facts), *map(_past_goal, facts.unmet_goals))),
        ("Subgoals", bullets(list(map(_subgoal, facts.goal.subgoals if facts.goal else ())))),
        ("Tests", bullets(list(_tests(facts)))),
        ("Last words", _last_words(facts)),
        ("Files", _files(facts, for_others)),
        ("Spend", _spend(facts)),
        ("Next", "" if for_others else fence("\n".join(_next_commands(facts)))),
    )
    written = (f"### {heading}\n\n{body}" for heading, body in sections if body)
    return paragraphs(f"**{sentence(facts.session, facts.tally)}**", _requests(facts), *written) + "\n"


def _requests(facts: Facts) -> str:
    """The first, and the one that the result answers."""
    first, latest, goal = facts.session.title, facts.latest, facts.goal
    last = latest.prompt if latest and latest.origin == "user" else ""
    if goal and not facts.goal_is_past:
        last = goal.intent
    is_another = last and not " ".join(last[:PARAGRAPH_CHARS].split()).startswith(first)
    return paragraphs(
        first and f"Asked: {prose(first, LINE_CHARS)}",
        f"Last asked: {prose(last, LINE_CHARS)}" if is_another else "",
    )


def _past_goal(goal: Goal) -> str:
    return f"An earlier goal ended as {goal.status}: {prose(goal.intent, LINE_CHARS)}"


def _needs(facts: Facts) -> str:
    items, latest = [], facts.latest
    if facts.plan:
        items.append(_quoted("A plan waits for your decision", facts.plan.text))
    if reason := _reason(facts):
        items.append(_quoted(*reason))
    if latest and latest.tampered:
        items.append(
            f"Protected paths are not as you left them: {_names(latest.tampered, len(latest.tampered))}"
        )
    return paragraphs(*items)


def _quoted(lead: str, text: str) -> str:
    """Its own paragraphs and lists stay apart, up to a few."""
    first, *rest = re.split(r"\n+(?=- )|\n\n+", text.strip(), maxsplit=MOST_QUOTED_PARTS)
    parts = [f"**{lead}:** {prose(first, PARAGRAPH_CHARS)}".rstrip()]
    for is_list, alike in groupby(rest, lambda each: each.startswith("- ")):
        safe = [prose(each.removeprefix("- "), LINE_CHARS * 2) for each in alike]
        parts += [bullets(safe)] if is_list else safe
    return paragraphs(*parts)


def _doubts(doubts: Sequence[Doubt]) -> list[str]:
    """The first of each kind is shown before the second of any."""
    by_kind = [list(alike) for _, alike in groupby(doubts, lambda each: each.kind)]
    shown = [each for each in chain.from_iterable(zip_longest(*by_kind)) if each][:MOST_DOUBTS]
    lines = [prose(in_words(each.kind, each.text), LINE_CHARS * 2) for each in doubts if each in shown]
    rest = Counter(each.kind for each in doubts if each not in shown)
    more = ", ".join(f"{number} more of {code(kind)}" for kind, number in rest.items())
    return [*lines, *([f"And {more}. {code('autopilot show')} lists them."] if rest else [])]


def _goal(facts: Facts) -> str:
    if (goal := facts.goal) is None:
        return ""
    if facts.goal_is_past:
        return paragraphs(_past_goal(goal), "The work has changed since, so that verdict is past.")
    verdict = goal.last_verdict
    found = {each.number: each for each in (verdict.criteria if verdict else ())}
    lines = []
    for number, criterion in enumerate(goal.criteria, 1):
        judged = found.get(number)
        met = judged.met if judged else goal.status == "satisfied" or None
        evidence = (
            prose(judged.evidence, LINE_CHARS)
            if judged
            else "The judge gave no evidence for it." * bool(verdict)
        )
        state = {True: "Met", False: "Not met", None: "Not judged"}[met]
        lines.append(
            (bool(met), f"**{state}:** {prose(criterion, LINE_CHARS).rstrip('.')}. {evidence}".rstrip())
        )
    hidden = {line for _, line in sorted(lines, key=lambda each: each[0])[MOST_CRITERIA:]}
    shown = [line for _, line in lines if line not in hidden]
    if hidden:
        shown.append(
            f"And {len(hidden)} more, of which {sum(met for met, it in lines if it in hidden)} are met."
        )
    return paragraphs(
        f"The judge: {prose(verdict.reason, PARAGRAPH_CHARS)}" if verdict else "", bullets(shown)
    )


def _subgoal(subgoal: Subgoal) -> str:
    details = (
        count(subgoal.files_changed, "file") if subgoal.has_landed else "",
        count(subgoal.turns_taken, "turn") if subgoal.turns_taken else "",
        amounts.spending(asdict(subgoal.usage.shown())) if subgoal.usage.seconds else "",
        f"session {code(subgoal.session_id[:8])}" if subgoal.session_id else "",
        f"after {', '.join(map(str, subgoal.after))}" if subgoal.after and not subgoal.session_id else "",
    )
    told = "; ".join(filter(None, details))
    title = prose(subgoal.title, LINE_CHARS).rstrip(".")
    lead = f"**{subgoal.number}, {subgoal.state.replace('_', ' ')}:** {title}{told and f' ({told})'}."
    return f"{lead} {prose(subgoal.reason or '', LINE_CHARS)}".rstrip()


def _tests(facts: Facts) -> Iterator[str]:
    checks, gains = sorted(facts.tally.checks, key=lambda check: not check.blockers), facts.tally.gains
    yield from (_check(each, facts) for each in checks[:MOST_CHECKS])
    if rest := checks[MOST_CHECKS:]:
        yield f"And {count(len(rest), 'more check')}, of which {sum(each.passed for each in rest)} pass."
    results = [check.tests for check in checks if check.tests]
    still_failing = sum((Tests(it.counts.still_failing, it.still_failing) for it in results), Tests())
    for label, tests in (("Fixed", gains.fixed), ("New", gains.new), ("Still failing", still_failing)):
        if tests.count:
            proof = f"; {gains.proving:,} seen to fail on the old code" if label == "New" else ""
            yield f"{label} ({tests.count:,}{proof}): {_names(tests.names, tests.count)}"
    failures = [each for it in results for each in it.failures if each.name not in it.still_failing]
    for failure in failures[:MOST_FAILURES]:
        yield f"Fails: {code(failure.name)} {prose(failure.message, LINE_CHARS)}".rstrip()


def _check(check: CheckResult, facts: Facts) -> str:
    if check.blockers:
        untold = " ".join(each.text for each in check.blockers if not _is_told(each.text, facts))
        state = f"**is in the way.** {prose(untold, LINE_CHARS * 2)}".rstrip()
    else:
        state = "passes." if check.passed else "fails as it did before the work, and in nothing new."
    tests = f" {_counts(check.tests.counts)}." if check.tests else " It gives no results by test."
    return f"{'The guard' if check.guard else 'The check'} {code(check.command)} {state}{tests}"


def _counts(counts: TestCounts) -> str:
    others = {"failed": counts.failed, "skipped": counts.skipped, "missing": counts.missing}
    told = (f"{number:,} {name}" for name, number in others.items() if number)
    return ", ".join((f"{count(counts.passed, 'test')} passed", *told))


def _last_words(facts: Facts) -> str:
    if (turn := facts.working or facts.latest) is None or turn.origin == "landing":
        return ""
    review = None if _is_told(turn.review or "", facts) else turn.review
    said = (("The agent", turn.summary), ("The reviewer", review))
    quoted = (f"**{who}:** {prose(words, PARAGRAPH_CHARS)}" for who, words in said if words)
    return paragraphs(
        *quoted, "The reviewer approved without a remark." if turn.outcome == "done" and not review else ""
    )


def _files(facts: Facts, for_others: bool) -> str:
    totals, turn = facts.tally.files, facts.working
    if totals is None:
        return f"Turn {turn.number} changed {_names(turn.files, turn.files_changed)}." if turn else ""
    if not totals.count:
        return (
            "No file differs, ignored ones aside."
            if facts.session.last_turn and not facts.tally.doubts
            else ""
        )
    lines = [f"{code(each.path)} {prose(each.extent, LINE_CHARS)}" for each in totals.largest]
    if rest := totals.count - len(lines):
        lines.append(f"And {rest:,} more.")
    whole = f"{count(totals.count, 'file')}: {count(totals.added, 'line')} added, {totals.removed:,} removed."
    if for_others:
        return paragraphs(whole, bullets(lines))
    if turn and turn.commit:
        whole += f" The commit is {code(turn.commit[:12])}, on {code(turn.branch or 'no branch')}."
    elif not facts.session.options.isolated:
        whole += " The work was done in your folder."
    if any(each.kind == "ignored_files" for each in facts.tally.doubts):
        whole += " Ignored files are not listed. A rollback restores them too, but not installed packages."
    return paragraphs(whole, bullets(lines))


def _spend(facts: Facts) -> str:
    turns, spent = facts.session.last_turn, amounts.spending(asdict(facts.tally.usage.shown()))
    who = "; ".join(prose(str(each), LINE_CHARS) for each in facts.tally.performers)
    return f"{count(turns, 'turn')}: {spent}.{f' Worked: {who}.' if who else ''}" if turns else ""


def _next_commands(facts: Facts) -> list[str]:
    session = SessionView.of(facts.session, facts.plan).model_dump(by_alias=True)
    turn = TurnView.model_validate(facts.latest).model_dump() if facts.latest else None
    goal = GoalView.model_validate(facts.goal).model_dump() if facts.goal and not facts.goal_is_past else None
    is_takeable = facts.working and facts.working.branch and not is_git_url(facts.session.workspace)
    take = [f"autopilot take {facts.session.id[:8]}"] if is_takeable else []
    can_send = has_remote(facts.session.workspace)
    return next_commands(session, turn, goal, facts.working is not None, take, can_send)


def _reason(facts: Facts) -> tuple[str, str] | None:
    """Why the work stopped short, with a lead."""
    session, latest, goal = facts.session, facts.latest, facts.goal
    if session.attention:
        return "It asks" if session.attention_cause == "question" else "It stopped", session.attention
    if goal and goal.paused_reason:
        return "The goal is paused", goal.paused_reason
    if latest and latest.reason and latest.outcome != "human" and session.status == "idle":
        ended = "did not roll all back" if latest.reverts_from else f"ended as {latest.outcome}"
        return f"Turn {latest.number} {ended}", latest.reason
    return None


def _is_told(text: str, facts: Facts) -> bool:
    reason = _reason(facts)
    return bool(reason and text in reason[1])


def _names(names: Sequence[str], total: int) -> str:
    shown = names[:MOST_FAILURES]
    return ", ".join(map(code, shown)) + (f" and {total - len(shown):,} more" if total > len(shown) else "")
