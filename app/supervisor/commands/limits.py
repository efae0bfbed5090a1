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
    measurable = service.roster.measurable(session.options.agent)
    if reason := spent_budget(goal, goal.usage + measurable):
        raise Conflict(f"Nothing was started. {reason.text} Or abandon the goal.")
    parent = service.store.get(Goal, goal.parent_goal_id) if goal.parent_goal_id else None
    if parent and (reason := spent_budget(parent, parent.usage + measurable)):
        raise Conflict(f"Nothing was started, because of its parent {parent.session_id[:8]}. {reason.text}")
