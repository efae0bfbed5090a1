"""The rescuer's pass, called by itself."""

import json

import pytest

from app.core.tasks import queue_name, turn_task
from app.store.records import Session
from app.supervisor.commands import sessions, turns
from app.supervisor.leasing import lease_on
from app.supervisor.maintenance.rescuer import Rescuer
from tests.support.waiting import eventually


@pytest.fixture
def queued(parts, unstarted):
    """A turn whose message has been lost."""
    session = sessions.create_session(parts, workspace=str(unstarted.folder()))
    turn = turns.submit_turn(parts, session.id, "Do it.", plan=False)
    parts.redis.client.delete(queue_name("default"))
    return turn


def rescue_until(parts, condition):
    rescuer = Rescuer(parts)
    eventually(lambda: rescuer.rescue() or condition())


def is_sent(parts, turn):
    messages = parts.redis.client.lrange(queue_name("default"), 0, -1)
    return any(turn.id in json.loads(each)["body"] for each in messages)


def test_a_lost_message_is_sent_again(parts, queued):
    assert not is_sent(parts, queued)
    rescue_until(parts, lambda: is_sent(parts, queued))


def test_one_pass_tells_redis_what_it_has_lost(parts, queued):
    parts.redis.client.flushall()
    Rescuer(parts).rescue()
    assert is_sent(parts, queued)


def test_a_lease_that_stands_still_is_revoked_and_counted_as_a_crash(parts, queued):
    with lease_on(parts, queued.session_id, turn_task(queued.id)) as lease:
        assert lease.claim() == "ok"
    rescue_until(parts, lambda: is_sent(parts, queued))
    with lease_on(parts, queued.session_id, turn_task(queued.id)) as successor:
        assert (successor.claim(), successor.crashes) == ("ok", 1)


def test_a_session_at_rest_is_archived_and_no_longer_watched(parts, queued):
    turns.cancel(parts, queued.session_id)
    rescue_until(parts, lambda: not parts.store.get(Session, queued.session_id).watched)
    archived = [json.loads(line)["type"] for line in parts.store.archived_frames(queued.session_id, 0)]
    assert archived == ["turn_queued", "turn_finished"]
