"""Users who send turns and goals, interfere at random, roll back, and note every 2xx that they get."""

import json
import threading
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime

import httpx
from websockets.exceptions import WebSocketException

from app.core.goal import FINISHED
from tests.chaos.cast import CLASH

ANSWER_S = 20  # a job whose worker was killed is never answered
ENDLESS_TURNS = 50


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
    def __init__(self, service, session, random, patience_s, belongings=None):
        """Only a user with `belongings` edits files and rolls back."""
        self.belongings, self._waits_used = belongings, set()
        self.service, self.session, self.random, self.patience_s = service, session, random, patience_s
        self.diary, self._last_turn, self._listening = Diary(), 0, True
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    def call(self, method, path, body=None):
        """Repeat through outages. None is a 409."""
        headers, deadline = {"Idempotency-Key": uuid.uuid4().hex}, time.monotonic() + self.patience_s
        while time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                options = {"json": body, "headers": headers, "timeout": ANSWER_S}
                response = self.service.http.request(method, f"/v1{path}", **options)
                if response.status_code != 503:
                    assert response.is_success or response.status_code == 409, response.text
                    if not response.is_success:
                        return None
                    return response.text if "diff" in response.headers["content-type"] else response.json()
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

    def look_at_the_folder(self):
        """Between two jobs."""
        if self.belongings and not self.diary.stuck:
            with self.belongings.hands:
                if self.random.random() < 0.3:
                    quiet = self._ended_in_good_order()
                    self.belongings.write("between turns", lambda: quiet)
                if self.random.random() < 0.3:
                    self._roll_back()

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
        """Each new turn or round renews the patience, since one goal may meet many faults."""
        deadline, seen, rounds = time.monotonic() + self.patience_s, set(), 0
        while time.monotonic() < deadline and len(seen) < ENDLESS_TURNS:
            view = self.call("GET", self.session.path)
            reviews = sum(frame["type"] == "autopilot_prompted" for frame in self.diary.heard[:])
            if view["turn_id"] not in seen or reviews > rounds:
                seen.add(view["turn_id"])
                rounds = reviews
                deadline = time.monotonic() + self.patience_s
            if view["pending_plan"] and self.random.random() < 0.4:
                self._decide(view["pending_plan"]["generation"])
            elif view["status"] not in ("running", "waiting"):
                return
            elif view["status"] == "waiting" and self.belongings:
                self._edit_during_wait(view["turn_id"])
            time.sleep(0.2)
        self.diary.stuck = True

    def _edit_during_wait(self, turn_id):
        frame = self.diary.heard[-1] if self.diary.heard else {"type": None}
        if not (frame["type"] == "turn_waiting" and turn_id and frame["turn_id"] == turn_id):
            return
        until = frame["data"]["until"] and datetime.fromisoformat(frame["data"]["until"]).timestamp()
        if not until or until < time.time() or frame["seq"] in self._waits_used:
            return
        self._waits_used.add(frame["seq"])

        def still_waited():
            return time.time() < until and self.call("GET", self.session.path)["turn_id"] == turn_id

        with self.belongings.hands:
            self.belongings.write("during a wait", still_waited, large=until > time.time() + 1)

    def _ended_in_good_order(self):
        """After any other end, a program that lost its worker may still count as alive."""
        last = next((each for each in self._latest_turns() if each["origin"] != "rollback"), None)
        return bool(last) and last["outcome"] in ("done", "ignored", "capped")

    def _roll_back(self):
        mine, turns = self.belongings, self._latest_turns()
        changing = [each for each in turns if each["files_changed"]]
        if not changing or (mine.folder / CLASH).exists():  # that file is for the checker to find
            return
        before, gone_before = mine.tree(), mine.missing()
        mine.rollbacks["done" if self._revert(self.random.choice(changing)) else "refused"] += 1
        displaced = [each for each in mine.missing() if each not in gone_before]
        mine.breaches += [f"a rollback took away {each}" for each in displaced if each.plainly_theirs]
        # More than one, if a kill cut the first off.
        made = [each for each in self._latest_turns() if each["number"] > turns[0]["number"]]
        if made and (displaced or self.random.random() < 0.5):
            mine.rollbacks["undone"] += 1
            if not self._revert(made[-1]):
                mine.breaches.append("an undo was refused")
            elif mine.tree() != before:
                mine.breaches.append(f"undoing turn {made[-1]['number']} did not give the same files back")

    def _revert(self, turn):
        """A 409 may only mean that a try whose answer was lost still holds the session."""
        body = {"turn_id": turn["id"]}
        return any(self.call("POST", f"{self.session.path}/rollback", body) for _ in range(2))

    def _latest_turns(self):
        return self.call("GET", f"{self.session.path}/turns?order=newest&limit=10")["items"]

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
