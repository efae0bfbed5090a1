import base64
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from standardwebhooks import Webhook

from tests.conftest import running
from tests.support.families import commit_all
from tests.support.scripts import MET, NOT_YET, Act
from tests.support.waiting import eventually

SECRET = "whsec_" + base64.b64encode(b"a secret for the tests").decode()


@pytest.fixture
def receiver():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            (server.refused if server.down else server.taken).append((self.path, dict(self.headers), body))
            self.send_response(500 if server.down else 200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.taken, server.refused, server.down = [], [], False
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


def test_people_hear_when_they_are_needed_or_work_ends_even_across_a_restart(tmp_path, receiver):
    address = f"127.0.0.1:{receiver.server_port}"
    tables = f'[notify.ci]\nurl = "http://{address}/signed"\nsecret_env = "HOOK_SECRET"\n'
    tables += f'[notify.phone]\nurl = "json://{address}/apprise"\n'

    def signed():
        return [
            Webhook(SECRET).verify(body, head) for path, head, body in receiver.taken if path == "/signed"
        ]

    with running(tmp_path, tables=tables, environ={"HOOK_SECRET": SECRET}) as service:
        service.script(agent=[Act(plan="The plan."), Act()], judge=[NOT_YET, MET])
        session = service.session(plan_approval="human", metadata={"ticket": "A-1"})
        receiver.down = True
        session.run(plan=True)
        assert session.view()["status"] == "needs_human"
        eventually(lambda: service.log().count("notification_failed") >= 2)
        service.stop()
        receiver.down = False
        service.start()
        eventually(signed)
        session.pursue()
        eventually(lambda: len(receiver.taken) == 4)

        assert [each["type"] for each in signed()] == ["session.needs_human", "goal.finished"]
        assert signed()[0]["data"]["metadata"] == {"ticket": "A-1"}
        ids = [
            {head["webhook-id"] for path, head, _ in each if path == "/signed"}
            for each in (receiver.refused, receiver.taken)
        ]
        assert ids[0] < ids[1]
        message = next(json.loads(body) for path, _, body in receiver.taken if path == "/apprise")
        assert (message["title"], "ticket: A-1" in message["message"]) == ("Autopilot: needs you", True)

        service.script(agent=[Act(shell="touch unchecked")])
        service.session().run()
        told = eventually(lambda: signed()[2:])[0]["data"]
        assert told["title"] == "Autopilot: turn ended as done, with 1 doubt"
        assert ("No check ran." in told["text"], told["turn"]["doubts"][0]["kind"]) == (True, "unchecked")


@pytest.mark.slow
def test_a_split_goal_sends_one_notification_for_its_whole_family(tmp_path, receiver):
    table = f'[notify.ci]\nurl = "http://127.0.0.1:{receiver.server_port}"\nsecret_env = "HOOK_SECRET"\n'
    with running(tmp_path, tables=table, environ={"HOOK_SECRET": SECRET}) as service:
        service.script(reviewer=["ALL_CLEAR", "HUMAN\nWhich one?"])
        session = service.session(folder=commit_all(service.folder()))
        session.pursue(subgoals=[{"intent": each} for each in "ABC"], parallel=1)
        eventually(lambda: any(session.id.encode() in body for _, _, body in receiver.taken))
    (told,) = (json.loads(body) for _, _, body in receiver.taken)
    assert (told["type"], told["data"]["text"].count("Which one?")) == ("session.needs_human", 2)
