"""Long-lived threads go on after an exception that nobody expected."""

from queue import SimpleQueue

import pytest

from app.live.connection import Connection
from app.live.heartbeats import Heartbeats
from tests.support.servers import Redis
from tests.support.waiting import eventually


@pytest.fixture(scope="session")  # as long as the threads last
def server(tmp_path_factory):
    with Redis(tmp_path_factory.mktemp("redis")) as server:
        yield server


def failing_once(then):
    calls = []

    def call(*arguments):
        calls.append(arguments)
        if len(calls) == 1:
            raise ZeroDivisionError
        return then(*arguments)

    return call


def test_beats_go_on_after_one_fails(server):
    heartbeats, beats = Heartbeats(Connection(server.url)), []
    heartbeats.beat = failing_once(lambda: beats.append("beat"))
    heartbeats.start()
    assert eventually(lambda: beats)


def test_a_subscriber_hears_the_message_after_one_that_failed(server):
    redis, heard = Connection(server.url), SimpleQueue()
    redis.follow("news", failing_once(heard.put), lambda: heard.put("catch up"))
    assert heard.get(timeout=30) == "catch up"
    for message in ("first", "second"):
        redis.client.publish(redis.channel_prefix + "news", message)
    assert [heard.get(timeout=30), heard.get(timeout=30)] == ["catch up", "second"]


def test_a_subscriber_that_fails_as_it_connects_connects_again(server):
    heard = SimpleQueue()
    Connection(server.url).follow("other", heard.put, failing_once(lambda: heard.put("subscribed")))
    assert heard.get(timeout=30) == "subscribed"
