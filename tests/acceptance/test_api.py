"""Authentication, bad input, limits, lists and the websockets."""

import json
import socket

import httpx
import jsonschema_rs
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus

from tests.support.scripts import Act, Hold
from tests.support.service import TOKEN, receive_until
from tests.support.waiting import eventually

NOBODY = "0" * 20


def test_nothing_but_health_and_static_pages_is_open_without_the_token(service):
    with httpx.Client(base_url=service.url, trust_env=False) as stranger:
        for path, operations in stranger.get("/openapi.json").json()["paths"].items():
            for method in operations:
                assert stranger.request(method, path.replace("{id}", NOBODY)).status_code == 401
        for path in ("/metrics", "/nowhere", f"/v1/sessions?token={TOKEN}"):
            assert stranger.get(path).status_code == 401
        for wrong in (b"Bearer", b"Bearer nope", b"Bearer \xe9", b"Basic " + TOKEN.encode()):
            assert stranger.get("/v1/sessions", headers={"Authorization": wrong}).status_code == 401
        assert [stranger.get(path).status_code for path in ("/healthz", "/readyz", "/docs")] == [200] * 3


@pytest.mark.parametrize(
    ("body", "status", "says"),
    [
        (b"{}", 422, "prompt: Field required"),
        (b'{"prompt": "  "}', 422, "prompt: must not be blank"),
        (b'{"prompt": 5}', 422, "prompt"),
        (b'{"prompt": "a", "plan": "yes"}', 422, "plan"),
        (b'{"prompt": "a", "promt": "a"}', 422, "promt"),
        (rb'{"prompt": "a\u0000"}', 422, "prompt: must not hold NUL"),
        (rb'{"prompt": "a\ud800"}', 422, "prompt"),
        (rb'{"prompt": "a", "\ud800": 1}', 422, "unicode"),
        (b'{"prompt": "\xff"}', 400, "not JSON"),
        (b'{"prompt": ', 400, "not JSON"),
        (b'"a"', 422, "JSON object"),
        (b"[" * 100_000, 400, "nested too deeply"),
        (b'{"prompt": "%s"}' % (b"a" * (256 * 1024 + 1)), 422, "max_prompt_bytes"),
        (b'{"prompt": "%s"}' % (b"a" * 1024 * 1024), 413, "max_body_bytes"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_bad_turn_is_refused_with_the_cause_and_stores_nothing(either_service, body, status, says):
    session = either_service.session()
    response = either_service.http.post(f"/v1{session.path}/turns", content=body)
    assert (response.status_code, response.headers["content-type"]) == (status, "application/problem+json")
    assert says in response.json()["detail"]
    assert (session.turns(), session.frames()) == ([], [])


def test_a_chunked_body_over_the_limit_is_refused(service):
    chunks = (b" " * 65536 for _ in range(17))
    assert service.http.post("/v1/sessions", content=chunks).status_code == 413


@pytest.mark.parametrize(
    ("body", "field", "says"),
    [
        ({"workspace": "/no/such/folder"}, "workspace", "/no/such/folder"),
        ({"workspace": "/usr"}, "workspace", "workspace_roots"),
        ({"agent": "scriptd"}, "agent", "Did you mean 'scripted'"),
        ({"agent": "claude"}, "agent", "npm install"),
        ({"agent": "builtin"}, "agent", "needs a model"),
        ({"agent": {"command": ["sh"]}}, "agent", "string"),
        ({"reviewer": "openai:gpt-5"}, "reviewer", "OPENAI_API_KEY"),
        ({"max_rounds": 51}, "max_rounds", "max_rounds_limit"),
        ({"checks": "pytest"}, "checks", "list"),
    ],
)
def test_a_bad_session_is_refused_with_the_field_and_the_fix(service, body, field, says):
    folder = str(service.folder())
    (error,) = service.post("/sessions", 422, **{"workspace": folder, **body})["errors"]
    assert error["field"] == field
    assert says in error["message"]
    assert service.items("/sessions", workspace=folder) == []


@pytest.mark.parametrize("path", [f"/sessions/{NOBODY}/frames", "/turns/%00", f"/goals/{NOBODY}/advances"])
def test_an_unknown_id_is_not_found(either_service, path):
    assert either_service.call("GET", path, expect=404)["status"] == 404


def test_an_idempotency_key_creates_once_and_is_tied_to_its_body(either_service):
    def twice(path, body):
        first, again = (
            either_service.call("POST", path, body, headers={"Idempotency-Key": path}) for _ in range(2)
        )
        assert first["id"] == again["id"]
        return first

    path = f"/sessions/{twice('/sessions', {'workspace': str(either_service.folder())})['id']}"
    twice(f"{path}/turns", {"prompt": "Once."})
    either_service.goal_at_rest(twice(f"{path}/goals", {"intent": "Once."}))
    either_service.call(
        "POST", f"{path}/turns", {"prompt": "Other."}, 409, headers={"Idempotency-Key": f"{path}/turns"}
    )
    assert len(either_service.items(f"{path}/turns")) == 2


def test_lists_page_and_filter(either_service):
    made = [either_service.session(metadata={"suite": "lists", "n": n}).id for n in range(5)]
    listed = either_service.items("/sessions", metadata="suite=lists", limit=2)
    assert [each["id"] for each in listed] == made[::-1]
    assert [each["id"] for each in either_service.items("/sessions", metadata=["suite=lists", "n=3"])] == [
        made[3]
    ]
    assert [each["id"] for each in either_service.items("/sessions", id_prefix=made[1][:9])] == [made[1]]


def test_changed_options_hold_from_the_next_turn(service):
    session = service.session(max_rounds=1)
    assert session.run()["outcome"] == "done"
    assert service.call("PATCH", session.path, {"checks": ["false"]})["max_rounds"] == 1
    assert session.run()["outcome"] == "capped"


def test_a_link_that_a_change_allows_is_opened_like_one_allowed_from_the_start(service):
    shared = service.folder({"data": "found"})
    (link := service.folder() / "link").symlink_to(shared)
    session = service.session(checks=[f"cat {shared}/data"], max_rounds=1)
    changed = service.call("PATCH", session.path, {"allow": [str(link)]})
    assert changed["allow"] == service.session(allow=[str(link)]).view()["allow"] == [str(shared)]
    assert session.run()["outcome"] == "done"


def test_no_secret_reaches_a_reply_a_frame_the_reviewer_or_the_log(service):
    secret = "hunter2-hunter2"
    script = service.script(
        agent=[
            Act(shell="env; echo $API_KEY > leak.txt", say="It is hunt|er2-hun|ter2, not postgres, said h")
        ]
    )
    session = service.session(
        env={"API_KEY": secret, "DB_PASSWORD": "postgres", "DB": "mysql://me:in-a-url-123@db"},
        checks=["echo $API_KEY"],
    )
    turn = session.run()
    assert (session.folder / "leak.txt").read_text().strip() == secret
    refusal = service.post("/sessions", 422, workspace="/", env={"API_KEY": [secret]})
    seen = (
        json.dumps([turn, session.view(), session.frames(), refusal]) + script.reviews[0].text + service.log()
    )
    assert secret not in seen
    assert TOKEN not in seen
    assert "in-a-url-123" not in seen
    said = "".join(frame["data"]["text"] for frame in session.frames("text_delta"))
    assert said == "It is [secret], not postgres, said h"


def test_a_listener_replays_from_any_number_then_follows(either_service):
    session = either_service.session()
    session.run()
    past = session.frames()
    assert either_service.items(f"{session.path}/frames", limit=2) == past
    with session.listen(after=3) as listener:
        assert receive_until(listener, "turn_finished") == past[3:]
        session.send()
        assert receive_until(listener, "turn_finished") == session.frames()[len(past) :]


def test_the_overview_follows_turn_frames_of_all_sessions_live(service):
    service.session().run()
    with service.socket("/ws", additional_headers={}, subprotocols=["v1", f"bearer.{TOKEN}"]) as listener:
        assert listener.subprotocol == "v1"
        for session in (service.session(), service.session()):
            session.send()
            frames = [(each["type"], each["session_id"]) for each in receive_until(listener, "turn_finished")]
            assert frames == [(kind, session.id) for kind in ("turn_queued", "turn_started", "turn_finished")]


@pytest.mark.parametrize(
    ("path", "options", "status"),
    [
        ("/ws", {"additional_headers": {}}, 401),
        ("/ws", {"origin": "https://elsewhere.example"}, 403),
        (f"/sessions/{NOBODY}/ws", {}, 404),
        ("/ws?after=-1", {}, 422),
    ],
)
def test_a_bad_handshake_is_refused(service, path, options, status):
    with pytest.raises(InvalidStatus) as refusal:
        service.socket(path, **options)
    assert refusal.value.response.status_code == status


def test_all_listeners_share_one_redis_subscription(service):
    session = service.session()
    with session.listen() as one, session.listen() as two:
        session.send()
        assert receive_until(one, "turn_finished") == receive_until(two, "turn_finished")
        assert service.redis().pubsub_numsub("autopilot:0:frames") == [(b"autopilot:0:frames", 1)]


def test_a_listener_that_stops_reading_is_dropped_and_slows_nobody(service):
    def listeners():
        return next(
            line
            for line in service.http.get("/metrics").text.split("\n")
            if line.startswith("autopilot_list")
        )

    service.script(agent=[Act(say="x" * 250_000)])
    session = service.session()
    stuck = socket.socket()
    stuck.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    stuck.connect(("127.0.0.1", service.port))
    with stuck, session.listen() as reader:
        handshake = [
            f"GET /v1{session.path}/ws HTTP/1.1",
            "Host: a\r\nUpgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Version: 13",
            f"Sec-WebSocket-Key: {'A' * 22}==\r\nAuthorization: Bearer {TOKEN}\r\n\r\n",
        ]
        stuck.sendall("\r\n".join(handshake).encode())
        assert stuck.recv(12) == b"HTTP/1.1 101"
        for _ in range(20):  # more than the kernel buffers
            session.send()
            receive_until(reader, "turn_finished")
        eventually(lambda: listeners() == "autopilot_listeners 1.0")


def test_an_idle_session_keeps_a_few_keys_and_a_deleted_one_keeps_nothing(either_service):
    running = Hold(Act(shell="touch made"))
    either_service.script(agent=[running])
    session, redis = either_service.session(), either_service.redis()
    turn = session.send()
    running.reached()
    either_service.call("DELETE", session.path, expect=409)
    running.release()
    either_service.finished(turn)
    eventually(lambda: redis.xlen(f"autopilot:{{{session.id}}}:frames") == 0)
    assert len(redis.keys(f"*{session.id}*")) <= 4

    with session.listen(after=1000) as listener:
        either_service.call("DELETE", session.path, expect=204)
        with pytest.raises(ConnectionClosed, match="4404"):
            listener.recv(30)
    assert redis.keys(f"*{session.id}*") == []
    assert not (either_service.home.path / "sessions" / session.id).exists()
    assert (session.folder / "made").exists()
    either_service.call("GET", f"/turns/{turn['id']}", expect=404)


def test_a_session_of_a_pool_without_workers_can_be_deleted(service):
    session = service.session(pool="mistyped")
    session.send()
    service.call("DELETE", f"{session.path}?force=true", expect=204)


def test_a_finished_turn_is_counted_and_logged(service):
    def done():
        lines = service.http.get("/metrics").text.split("\n")
        return sum(
            float(line.split()[-1])
            for line in lines
            if line.startswith('autopilot_turns_finished_total{outcome="done"}')
        )

    before = done()
    turn = service.session().run()
    assert done() == before + 1
    logged = eventually(lambda: [line for line in service.log().split("\n") if turn["id"] in line])
    assert json.loads(logged[-1])["session_id"] == turn["session_id"]


def test_a_session_takes_only_so_many_queued_turns(service):
    service.script(agent=[running := Hold(Act())])
    session = service.session()
    session.send()
    running.reached()
    for _ in range(1000):
        session.send()
    assert "max_queued_turns" in session.post("turns", 429, prompt="One too many.")["detail"]
    assert len(session.turns()) == 1001


def test_the_openapi_document_describes_the_frames_that_are_sent(service):
    document = service.http.get("/openapi.json").json()
    frames = jsonschema_rs.validator_for({**document, "$ref": "#/components/schemas/AnyFrame"})
    service.script(agent=[Act(plan="The plan."), Act(shell="touch a")], reviewer=["ALL_CLEAR"])
    session = service.session(checks=["true"])
    session.pursue()
    sent = session.frames()
    assert len({frame["type"] for frame in sent}) > 14
    assert [frame for frame in sent if not frames.is_valid(frame)] == []
    assert not frames.is_valid({**sent[0], "type": "run_end"})
