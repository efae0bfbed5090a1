"""Each place where Autopilot goes past a library's public interface, run against the installed library.

Three more are tested on the whole service:
- the message that `broker.lua` writes, by `test_flower_lists_a_three_round_turn_as_a_chain`;
- the token in front of Flower, by `test_flower_needs_the_token`;
- the socket taken from gunicorn, by `test_a_listener_that_stops_reading_is_dropped_and_slows_nobody`.
"""

import json
import socket
import threading
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice
from types import SimpleNamespace

import pytest
from celery.worker.consumer.events import Events
from celery.worker.state import reserved_requests
from kombu.asynchronous import Hub
from kombu.asynchronous.timer import Timer
from simple_websocket import Server
from websockets.client import ClientProtocol
from websockets.frames import Frame, Opcode
from websockets.uri import parse_uri

from app.live.connection import Connection
from app.server.celery_app import make_celery
from app.web.sockets import GuardedSocket, send_frames
from tasks.events import BatchedEvents
from tasks.pool import Pool
from tests.support.servers import Redis
from tests.support.waiting import eventually

NO_SUCH_LEASE = ("beat", "sessión", 1.5)


@pytest.fixture(scope="module")
def redis(tmp_path_factory):
    with Redis(tmp_path_factory.mktemp("redis")) as server:
        yield server


def test_a_script_is_one_command_that_bypasses_the_client(redis):
    connection = Connection(redis.url)
    connection.run(*NO_SUCH_LEASE)  # loads it
    connection.client.execute_command = None
    redis.client.config_resetstat()
    assert connection.run(*NO_SUCH_LEASE) == [-1]
    assert redis.client.info("commandstats")["cmdstat_evalsha"]["calls"] == 1


def test_a_scripts_connection_recovers_from_a_restart_of_redis(redis):
    connection = Connection(redis.url)
    connection.run(*NO_SUCH_LEASE)
    redis.stop()
    redis.start()
    assert [connection.run(*NO_SUCH_LEASE) for _ in range(2)] == [[-1], [-1]]


def test_task_events_are_held_back_and_sent_as_one_message(redis):
    celery, wakeups = make_celery(redis.url), []
    consumer = SimpleNamespace(
        app=celery,
        connection_for_write=celery.connection_for_write,
        hostname="worker",
        hub=object(),
        amqheartbeat=0,
        timer=Timer(),
        on_send_event_buffered=lambda: wakeups.append("flush now"),
    )
    events, batching = Events(consumer), BatchedEvents(consumer)
    events.start(consumer)
    batching.start(consumer)
    with redis.client.pubsub(ignore_subscribe_messages=True) as subscription:
        subscription.psubscribe("*celeryev*")
        eventually(redis.client.pubsub_numpat)
        for number in range(100):
            consumer.event_dispatcher.send("task-started", uuid=str(number))
        redis.client.publish("celeryev", "nothing yet")
        batching.stop(consumer)
        first, second = (message["data"] for message in islice(subscription.listen(), 2))
    assert (first, wakeups) == (b"nothing yet", [])
    assert len(json.loads(b64decode(json.loads(second)["body"]))) == 100
    events.shutdown(consumer)


def test_a_full_pool_wakes_the_consumer_when_a_thread_is_free():
    hub, pool, task_may_end, request = Hub(), Pool(limit=1), threading.Event(), threading.Event()
    pool.register_with_event_loop(hub)
    hub.call_soon(lambda: None)
    next(loop := hub.create_loop())
    reserved_requests.add(request)
    pool.apply_async(task_may_end.wait, callback=lambda _: None)
    idle = not hub.poller.poll(0)
    task_may_end.set()
    assert idle
    assert hub.poller.poll(30)
    loop.close()
    hub.close()


@pytest.fixture
def websocket():
    """Opens a server's websocket on a guarded socket. Also gives the frames that reach its client."""
    ours, theirs = socket.socketpair()
    client = ClientProtocol(parse_uri("ws://test/"), max_size=None)
    client.send_request(handshake := client.connect())
    headers = {f"HTTP_{name.upper().replace('-', '_')}": value for name, value in handshake.headers.items()}

    def heard():
        while data := theirs.recv(65536):
            client.receive_data(data)
            yield from (event for event in client.events_received() if isinstance(event, Frame))

    with ours, theirs:
        theirs.settimeout(30)
        yield partial(Server, {**headers, "gunicorn.socket": GuardedSocket(ours)}), heard()


def test_frames_that_are_written_together_arrive_as_a_message_each(websocket):
    accept, heard = websocket
    lines = [f"naïve {number}" for number in range(70)]
    send_frames(accept(), lines)
    assert [next(heard).data.decode() for _ in lines] == lines


def test_a_ping_waits_for_a_half_sent_frame(websocket):
    accept, heard = websocket
    server, line = accept(ping_interval=1), "x" * 8_000_000
    with ThreadPoolExecutor(1) as thread:
        thread.submit(send_frames, server, [line])
        eventually(lambda: not server.pong_received)
        first, second = next(heard), next(heard)
    assert (first.data == line.encode(), second.opcode) == (True, Opcode.PING)
