"""Word that a person is needed or work has ended: stored with the change, delivered at least once."""

import json
import os
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import structlog
from pydantic_core import to_json
lazy import apprise
lazy import httpx
lazy from standardwebhooks import Webhook

from app.core.causes import Reason
from app.core.doubts import Doubt, in_words, with_doubts
from app.core.failures import Fault
from app.core.goal import Goal
from app.core.prompts import bullets, paragraphs
from app.core.text import clip, on_one_line
from app.settings import NotifyTable, Settings
from app.store.records import Notification, Turn, new_id
from app.store.transaction import SessionTransaction
from app.supervisor.record import updates
from app.supervisor.record.views import GoalView
from app.supervisor.service import Service

TOLD_OF_A_TURN = ("id", "outcome", "reason", "doubts", "files_changed", "branch", "commit")
TOLD_DOUBTS = 5
TIMEOUT_S = 10
RETRY_AFTER_S = (2, 5, 15, 60, 300, 1800, 3600, 3 * 3600, 6 * 3600, 12 * 3600)

log = structlog.get_logger()


def notify_of_turn(service: Service, tx: SessionTransaction, turn: Turn) -> None:
    if tx.parent and turn.goal_id:  # its parent speaks for the family
        return
    needed = turn.outcome == "human" or tx.session.plan_pending
    about = {name: getattr(turn, name) for name in TOLD_OF_A_TURN}
    headline = "needs you" if needed else f"turn ended as {turn.outcome}"
    _store(
        service,
        tx,
        "session.needs_human" if needed else "turn.finished",
        headline,
        turn.reason,
        turn.doubts,
        turn=about,
    )


def notify_of_goal(service: Service, tx: SessionTransaction, goal: Goal) -> None:
    if goal.parent_goal_id:
        return
    paused = goal.status == "paused"
    reason = goal.paused_reason or (goal.last_verdict.reason if goal.last_verdict else None)
    kind = "session.needs_human" if paused else "goal.finished"
    _store(service, tx, kind, f"goal {goal.status}", reason, goal.doubts, goal=GoalView.model_validate(goal))


def pause_for_user(service: Service, tx: SessionTransaction, goal: Goal, reason: Reason) -> None:
    """Pause a goal that cannot go on without a person, and tell them."""
    goal = updates.pause_goal(tx, goal, reason)
    updates.set_attention(tx, reason)
    notify_of_goal(service, tx, goal)


def _store(
    service: Service,
    tx: SessionTransaction,
    kind: str,
    headline: str,
    reason: str | None,
    doubts: Sequence[Doubt],
    **about: object,
) -> None:
    session = tx.session
    for target in service.settings.notify:
        worst = bullets([on_one_line(in_words(each.kind, each.text), 300) for each in doubts[:TOLD_DOUBTS]])
        data = {
            "title": f"Autopilot: {with_doubts(headline, doubts)}",
            "text": paragraphs(
                session.title, clip(reason or "", 1500), worst, f"Session {session.id} in {session.workspace}"
            ),
            "session_id": session.id,
            "metadata": session.options.metadata,
        }
        payload = to_json({"type": kind, "timestamp": datetime.now(UTC), "data": data | about}).decode()
        tx.add(Notification(new_id(), session.id, target, payload))


def deliver_due(service: Service) -> None:
    """One pass."""
    if due := service.store.due_notifications():
        with ThreadPoolExecutor(len(due), "notifier") as pool:
            list(pool.map(lambda each: _attempt(service, each), due))


def _attempt(service: Service, notification: Notification) -> None:
    store, tries = service.store, notification.tries
    if not store.claim_notification(notification, retry_at=time.time() + TIMEOUT_S * 3):
        return
    try:
        if target := service.settings.notify.get(notification.target):
            (_post_signed if target.secret_env else _send_with_apprise)(target, notification)
    except Exception as error:
        # A library's message may hold the URL, which is often the secret.
        cause = str(error) if isinstance(error, Fault) else type(error).__name__
        last = tries >= len(RETRY_AFTER_S)
        log.warning(
            "notification_failed",
            session_id=notification.session_id,
            target=notification.target,
            cause=cause,
            given_up=last,
        )
        if not last:
            store.put_off_notification(notification, time.time() + RETRY_AFTER_S[tries])
            return
    store.remove_notification(notification)


def _post_signed(target: NotifyTable, notification: Notification) -> None:
    now = datetime.now(UTC)
    headers = {
        "content-type": "application/json",
        "webhook-id": notification.id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(os.environ[target.secret_env or ""]).sign(
            notification.id, now, notification.payload
        ),
    }
    with httpx.stream(
        "POST", target.url, content=notification.payload, headers=headers, timeout=TIMEOUT_S
    ) as reply:
        if not reply.is_success:
            raise Fault(f"HTTP {reply.status_code}")


def _send_with_apprise(target: NotifyTable, notification: Notification) -> None:
    data = json.loads(notification.payload)["data"]
    text = paragraphs(data["text"], "\n".join(f"{name}: {value}" for name, value in data["metadata"].items()))
    if not apprise.Apprise(target.url).notify(
        title=data["title"], body=text, body_format=apprise.NotifyFormat.TEXT
    ):
        raise Fault("Apprise could not deliver it")


def check_targets(settings: Settings) -> None:
    """A target that can never work is reported at the start, not on the night that it is needed."""
    for name, target in settings.notify.items():
        if target.secret_env:
            try:
                Webhook(os.environ[target.secret_env])
            except Exception:
                raise Fault(
                    f"notify.{name}: set {target.secret_env} to a secret of the form whsec_BASE64."
                ) from None
        else:
            if not apprise.Apprise().add(target.url):
                raise Fault(f"notify.{name}: the url is no Apprise URL. For a webhook, also set secret_env.")
