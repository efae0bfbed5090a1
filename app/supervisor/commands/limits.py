"""The limits on what a request may ask for. Each refusal names its setting."""

from app.core.failures import Invalid, OverLimit
from app.settings import Settings
from app.store.records import Session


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
