"""The limits on what a request may ask for. Each refusal names its setting."""

from app.core.failures import Conflict, Invalid, OverLimit
from app.core.goal import Goal, spent_budget
from app.settings import Settings
from app.store.records import Session
from app.supervisor.service import Service


def check_text(settings: Settings, field: str, text: str) -> None:
    if len(text.encode()) > settings.max_prompt_bytes:
        raise Invalid(f"is over the limit of {settings.max_prompt_bytes} bytes (max_prompt_bytes).", field)


def check_count(settings: Settings, setting: str, field: str, count: int) -> None:
    if count > (limit := getattr(settings, setting)):
        raise Invalid(f"is over the limit of {limit} ({setting}).", field)


def check_queue(settings: Settings, session: Session) -> None:
    if session.unfinished_turns > settings.max_queued_turns:
        raise OverLimit(
            f"This session already has {settings.max_queued_turns} queued turns (max_queued_turns)."
        )


def check_budgets(service: Service, session: Session, goal: Goal) -> None:
    """Going on with a paused goal costs money, which a budget that is spent does not allow."""
    if reason := spent_budget(goal, goal.usage + service.roster.measurable(session.options.agent)):
        raise Conflict(f"Nothing was started. {reason.text} Or abandon the goal.")
