"""How a session stands, in one line."""

from app.core.doubts import with_doubts
from app.core.tally import Tally
from app.core.text import count, on_one_line
from app.store.records import Session, SessionOutcome

REASON_CHARS = 120
STATES = {"running": "Still working", "waiting": "Waiting", "needs_human": "Needs you"}
HEADLINES: dict[SessionOutcome | None, str] = {
    "done": "Done",
    "ignored": "Finished, with nothing to review",
    "unreviewed": "Finished, without a review",
    "failing": "Finished, but the evidence is against it",
    "human": "Stopped for you",
    "capped": "Not approved: the rounds are used up",
    "error": "Failed",
    "cancelled": "Cancelled",
    "superseded": "Stopped: you decided first",
    "dismissed": "Its question or plan was dismissed",
    "paused": "The goal is paused",
    "satisfied": "The goal is met",
    "impossible": "The goal is impossible",
    "abandoned": "The goal is not met",
    "rolled_back": "Rolled back",
    "partly_rolled_back": "Not fully rolled back",
}


def result_line(session: Session, tally: Tally) -> str:
    """Plain text, which may quote an agent."""
    if session.status == "needs_human":
        what = "a plan waits for your decision" if session.plan_pending else _start_of(session.attention)
        return f"{with_doubts('Needs you', tally.doubts)}: {what}"
    if session.status == "idle" and session.last_outcome == "error" and tally.reason:
        return f"{with_doubts('Failed', tally.doubts)}: {_start_of(tally.reason)}"
    return sentence(session, tally)


def sentence(session: Session, tally: Tally) -> str:
    """The service's own words alone."""
    if session.status != "idle":
        headline = STATES[session.status]
    elif session.failure == "out_of_turns":
        headline = "The goal is not met, and its turns are used up"
    else:
        headline = HEADLINES.get(
            session.last_outcome, "A rollback was undone" if session.last_turn else "New"
        )
    return " ".join(
        filter(None, (f"{with_doubts(headline, tally.doubts)}.", _family(session), _facts(tally)))
    )


def detail(session: Session, tally: Tally) -> str:
    """What to show beside a headline of one's own: why the work failed, or else what it did."""
    return tally.reason if session.failure and tally.reason else _facts(tally)


def _family(session: Session) -> str:
    if not (family := session.family) or session.goal_id not in (None, family.goal_id):
        return ""
    stuck = f", {family.stopped_short} stopped short" if family.stopped_short else ""
    undone = f", {family.rolled_back} rolled back" if family.rolled_back else ""
    return f"{family.landed - family.rolled_back} of {count(family.total, 'subgoal')} landed{undone}{stuck}."


def _facts(tally: Tally) -> str:
    facts = "; ".join(filter(None, (_tests(tally), _files(tally)))) if tally.turn_id else ""
    return facts and f"{facts[:1].upper()}{facts[1:]}."


def _tests(tally: Tally) -> str:
    if blocked := sum(bool(check.blockers) for check in tally.checks):
        return f"{count(blocked, 'check')} in the way"
    gains = tally.gains
    fixed = f"{count(gains.fixed.count, 'test')} fixed" if gains.fixed.count else ""
    new = count(gains.new.count, "new test") if gains.new.count else ""
    passing = "the checks pass" if tally.checks and all(check.passed for check in tally.checks) else ""
    return ", ".join(filter(None, (fixed, new))) or passing


def _files(tally: Tally) -> str:
    return f"{count(tally.files.count, 'file')} changed" if tally.files and tally.files.count else ""


def _start_of(reason: str | None) -> str:
    line = " ".join((reason or "").split())
    return on_one_line(line if len(line) <= REASON_CHARS else f"{line[:REASON_CHARS]}…", REASON_CHARS + 1)
