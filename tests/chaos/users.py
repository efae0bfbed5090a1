"""Users who send turns and goals, interfere at random moments, and note every 2xx that they get."""

import json
import threading
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass, field

import httpx
from websockets.exceptions import WebSocketException

from app.core.goal import FINISHED


@dataclass
class Diary:
    """What one session's user was told."""

    turns: dict = field(default_factory=dict)  # prompt, by id
    cancels: list = field(default_factory=list)  # the last turn accepted before it, and when it got its 2xx
    decisions: dict = field(default_factory=dict)  # by generation
    goals: dict = field(default_factory=dict)  # as first seen finished, by id
    heard: list = field(default_factory=list)  # frames
    stuck: bool = False


class User:
    def __init__(self, service, session, random, patience_s):
        self.service, self.session, self.random, self.patience_s = service, session, random, patience_s
        self.diary, self._last_turn, self._listening = Diary(), 0, True
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    def call(self, method, path, body=None):
        """Repeat through outages. None is a 409."""
        headers, deadline = {"Idempotency-Key": uuid.uuid4().hex}, time.monotonic() + self.patience_s
        while time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                response = self.service.http.request(method, f"/v1{path}", json=body, headers=headers)
                if response.status_code != 503:
                    assert response.is_success or response.status_code == 409, response.text
                    return response.json() if response.is_success else None
            time.sleep(0.2)
        raise TimeoutError(f"{method} {path} got no answer")

    def send_turns(self, count):
        for _ in range(count):
            self._send()
        self._dawdle()
        if self.random.random() < 0.12:
            self._cancel()
        self._await_rest()

    def pursue_goal(self):
        body = {"intent": "Reach the goal.", "turn_budget": self.random.randint(1, 4)}
        path = f"/goals/{self.call('POST', f'{self.session.path}/goals', body)['id']}"
        for _ in range(self.random.randint(0, 3)):
            self._dawdle()
            match action := self.random.choice(["pause", "resume", "advance", "turn", "cancel", "criteria"]):
                case "turn":
                    self._send()
                case "cancel":
                    self._cancel()
                case "criteria":
                    self.call("PATCH", path, {"criteria": ["And this."]})
                case _:
                    self.call("POST", f"{path}/{action}")
        for action in ("resume", "resume", "abandon"):
            if action != "abandon" or self.random.random() < 0.5:
                self._await_rest()
            self.call("POST", f"{path}/{action}")
        goal = self.call("GET", path)
        assert goal["status"] in FINISHED
        self.diary.goals[goal["id"]] = goal
        self._await_rest()

    def leave(self, last_seq):
        deadline = time.monotonic() + 10
        while self._heard_through() < last_seq and time.monotonic() < deadline:
            time.sleep(0.05)
        self._listening = False
        self._listener.join()

    def _send(self):
        body = {"prompt": f"Request {uuid.uuid4().hex}.", "plan": self.random.random() < 0.12}
        turn = self.call("POST", f"{self.session.path}/turns", body)
        self.diary.turns[turn["id"]], self._last_turn = body["prompt"], turn["number"]

    def _cancel(self):
        self.call("POST", f"{self.session.path}/cancel")
        self.diary.cancels.append((self._last_turn, time.time()))

    def _dawdle(self):
        time.sleep(self.random.random() * 0.5)

    def _await_rest(self):
        deadline = time.monotonic() + self.patience_s
        while time.monotonic() < deadline:
            view = self.call("GET", self.session.path)
            if view["pending_plan"] and self.random.random() < 0.4:
                self._decide(view["pending_plan"]["generation"])
            elif view["status"] not in ("running", "waiting"):
                return
            time.sleep(0.2)
        self.diary.stuck = True

    def _decide(self, generation):
        action, feedback = self.random.choice([("accept", None), ("reject", None), ("reject", "Again.")])
        body = {"generation": generation, "feedback": feedback}
        if self.call("POST", f"{self.session.path}/plan/{action}", body):
            self.diary.decisions[generation] = f"{action}ed"

    def _heard_through(self):
        return self.diary.heard[-1]["seq"] if self.diary.heard else 0

    def _listen(self):
        while self._listening:
            with suppress(OSError, WebSocketException), self.session.listen(self._heard_through()) as socket:
                hang_up_at = time.monotonic() + 1 + self.random.random() * 20
                while self._listening and time.monotonic() < hang_up_at:
                    with suppress(TimeoutError):
                        self.diary.heard.append(json.loads(socket.recv(0.5)))
            time.sleep(0.1)
