"""Diffs, proposals, rollbacks, deletions and pruning. A worker with the pool's disk does them."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import cast

import structlog

from app.core.failures import Conflict, Fault, Invalid, NotFound, Refusal, TaskFailed, Unavailable
from app.core.text import clean
from app.live import jobs
from app.live.lease import Lease, LeaseLost
from app.live.pools import announced_pools
from app.store.listing import SessionSelection
from app.store.records import Receipt, Session, Turn, new_id
from app.store.store import NO_LIMIT
from app.supervisor.commands.proposals import Proposal, Wording, propose, word
from app.supervisor.commands.rollback import BUSY, roll_back_under
from app.supervisor.commands.turns import cancel
from app.supervisor.leasing import NOTHING_TO_DO, lease_on
from app.supervisor.maintenance.pruning import IDLE_DAYS, Pruned, prune
from app.supervisor.record.outbox import relay, relayed_transaction
from app.supervisor.record.subgoals import forget_child, require_deletable
from app.supervisor.service import Service
from app.workspace.interface import OnConflict

LEASE_PATIENCE_S = 8
_FAILURES = {kind.__name__.encode(): kind for kind in (Conflict, Invalid, NotFound, Unavailable, Fault)}

log = structlog.get_logger()


def diff(service: Service, session_id: str, turn_id: str | None) -> bytes:
    session = service.store.get(Session, session_id)
    return _ask(service, session, "diff", _own_turn(service, session, turn_id).id if turn_id else "all")


def proposal(service: Service, session_id: str, after_turn: int) -> Proposal:
    return Proposal.model_validate_json(
        _ask(service, _at_rest(service, session_id), "proposal", str(after_turn))
    )


def commit_message(service: Service, session_id: str, after_turn: int) -> Wording:
    return Wording.model_validate_json(
        _ask(service, _at_rest(service, session_id), "wording", str(after_turn))
    )


def roll_back(
    service: Service, session_id: str, turn_id: str, on_conflict: OnConflict, receipt: Receipt | None
) -> Turn:
    """Returns the turn that records the rollback. Rolling that one back undoes it."""
    session = service.store.get(Session, session_id)
    turn = _own_turn(service, session, turn_id)
    if session.next_task:
        raise Conflict(BUSY)
    order = ":".join((turn.id, on_conflict, *((receipt.key, receipt.fingerprint) if receipt else ())))
    return service.store.get(Turn, _ask(service, session, "rollback", order).decode())


def delete_session(service: Service, session_id: str, force: bool) -> None:
    """With the sessions of its subgoals."""
    session = service.store.get(Session, session_id)
    if session.parent_id:
        with service.store.transaction(session_id) as tx:
            require_deletable(tx)
    session = cancel(service, session_id) if force else session
    if session.next_task and not force:
        raise Conflict(BUSY)
    if session.family or service.store.has_run(session.id):
        _ask(service, session, "delete", "force" if force else "careful")
    else:
        _forget(service, session)


def prune_pools(service: Service, idle_days: float = IDLE_DAYS) -> dict[str, Pruned]:
    """One after the other, since two pools may share a disk. One that has no worker holds up no other."""
    results = {}
    for pool in sorted(service.store.pools() | announced_pools(service.redis) or service.settings.pools):
        job_id = new_id()
        jobs.post_pruning(service.redis, pool, job_id, idle_days)
        try:
            results[pool] = Pruned(**json.loads(_answer_to(service, job_id, pool)))
        except (Refusal, Fault) as failure:
            results[pool] = Pruned(problems=[str(failure)])
    return results


def run_pruning(service: Service, job_id: str, idle_days: float) -> str:
    return _run(service, job_id, lambda: json.dumps(vars(prune(service, idle_days))).encode(), job="prune")


def run_workspace_job(service: Service, session_id: str, job_id: str, name: str, argument: str) -> str:
    def work() -> bytes:
        return _JOBS[name](service, service.store.get(Session, session_id), argument)

    return _run(service, job_id, work, session_id=session_id, job=name)


def _run(service: Service, job_id: str, work: Callable[[], bytes], **logged: str) -> str:
    if not jobs.take(service.redis, job_id):
        return NOTHING_TO_DO
    failed = False
    try:
        reply = b"ok " + work()
    except Refusal as refusal:
        reply = f"{type(refusal).__name__}:{refusal.field or ''} {clean(str(refusal))}".encode()
    except Fault as fault:
        failed, reply = True, f"Conflict {clean(str(fault))}".encode()
    except Exception as error:
        log.exception("job_failed", **logged)
        # Not Unavailable: a client would repeat that, and with it a half-done rollback.
        failed, reply = (
            True,
            f"Fault The worker failed with {type(error).__name__}. Its log has the details.".encode(),
        )
    jobs.answer(service.redis, job_id, reply)
    if failed:
        raise TaskFailed(logged["job"])
    return "done" if reply.startswith(b"ok ") else "refused"


def _ask(service: Service, session: Session, name: str, argument: str) -> bytes:
    job_id = new_id()
    jobs.post(service.redis, session.id, session.pool, job_id, f"{name} {argument}")
    return _answer_to(service, job_id, session.pool)


def _answer_to(service: Service, job_id: str, pool: str) -> bytes:
    kind, _, body = jobs.await_answer(service.redis, job_id, pool).partition(b" ")
    if kind != b"ok":
        kind, _, field = kind.partition(b":")
        raise _FAILURES[kind](body.decode(), *([field.decode()] if field else []))
    return body


def _at_rest(service: Service, session_id: str) -> Session:
    session = service.store.get(Session, session_id)
    if session.next_task:
        raise Conflict(BUSY)
    return session


def _own_turn(service: Service, session: Session, turn_id: str) -> Turn:
    turn = service.store.get(Turn, turn_id)
    if turn.session_id != session.id:
        raise NotFound(f"This session has no turn {turn_id}.", "turn_id")
    return turn


def _diff(service: Service, session: Session, turn_id: str) -> bytes:
    number = None if turn_id == "all" else service.store.get(Turn, turn_id).number
    return service.workspace(session.id, session.options).diff(number)


def _proposal(service: Service, session: Session, after_turn: str) -> bytes:
    with _while_idle(service, session, needs_folder=False):
        return propose(service, _at_rest(service, session.id), int(after_turn)).model_dump_json().encode()


def _wording(service: Service, session: Session, after_turn: str) -> bytes:
    with _while_idle(service, session, needs_folder=False):
        return word(service, _at_rest(service, session.id), int(after_turn)).model_dump_json().encode()


def _roll_back(service: Service, session: Session, order: str) -> bytes:
    turn_id, on_conflict, *key = order.split(":")
    receipt = Receipt(key[0], key[1]) if key else None
    with _while_idle(service, session, needs_folder=True) as lease:
        target = service.store.get(Turn, turn_id)
        return roll_back_under(
            service, lease, session, target, cast(OnConflict, on_conflict), receipt
        ).encode()


def _delete(service: Service, session: Session, manner: str) -> bytes:
    with _while_idle(service, session, needs_folder=False) as lease:
        for child in (
            service.store.sessions(SessionSelection(parent_id=session.id), NO_LIMIT) if session.family else ()
        ):
            try:
                _delete(service, child, manner)
            except Conflict as refusal:
                raise Conflict(f"Its subgoal's session {child.id[:8]} stays. {refusal}") from None
        service.workspace(session.id, session.options).remove(force=manner == "force")
        _forget(service, session)
        lease.lose()
    return b""


def _forget(service: Service, session: Session) -> None:
    service.redis.probe()
    with relayed_transaction(service, session.id, "delete") as tx:
        forget_child(tx)
        tx.delete_session()
    service.redis.run("forget", session.id)


@contextmanager
def _while_idle(service: Service, session: Session, needs_folder: bool) -> Iterator[Lease]:
    relay(service, session)
    with lease_on(service, session.id, "") as lease:
        deadline = time.monotonic() + LEASE_PATIENCE_S
        while (answer := lease.claim(needs_folder)) != "ok":  # a turn that has just ended may still hold it
            if answer == "folder_busy":
                raise Conflict("Another session is working in this folder.")
            if time.monotonic() > deadline:
                raise Conflict(BUSY)
            time.sleep(0.02)
        try:
            yield lease
        except LeaseLost:  # it shows only between two whole steps, so a repeat is safe
            raise Unavailable("The worker lost its hold on the session. Try again.") from None
        finally:
            if lease.held:
                with suppress(LeaseLost):
                    lease.release()


_JOBS: dict[str, Callable[[Service, Session, str], bytes]] = {
    "diff": _diff,
    "proposal": _proposal,
    "wording": _wording,
    "rollback": _roll_back,
    "delete": _delete,
}
