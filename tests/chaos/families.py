"""Split goals under faults: a user who sees one through, its agents, and the promises of its landings."""

import re
import time
import uuid
from collections import Counter
from pathlib import Path

from tests.chaos.checker import breaches, breaches_of_turns
from tests.chaos.users import Diary, User
from tests.support.families import commit_all, states
from tests.support.scripts import MET, NOT_YET, Act

MARK = "[split]"
SUBGOALS, PARALLEL = 4, 2
RUN_TOKENS = 10**7  # so many that those of reviews and judges do not count
MOST_RESTS = 40
# A part takes the one claim if that is free, so two that start together pass alone and fail together.
# The last two also add a line at the same place, which conflicts.
GUARD = "test $(ls | grep -c ^claim-) -le 1"
LOG = "sed -i '/^[<|=>]/d' log; grep -qx {name} log || echo {name} >> log"
WORK = """
echo done > {name}
if ls | grep ^claim- | grep -qv {name}; then rm -f claim-{name}; else touch claim-{name}; fi
"""


class Cast:
    """Answers for split goals, and leaves all else to the others."""

    def __init__(self, random, others):
        self._random, self._others, self._names = random, others, {}
        self.reruns = Counter()  # by part: runs that took the place of one that was cut off

    def replies(self):
        return {"agent": [self._agent], "reviewer": [self._reviewer], "judge": [self._judge]}

    def _agent(self, run):
        if Path(run.folder).name != "clone":
            return self._others["agent"][0](run)
        named = re.search(r"part-\w{8}", run.prompt)
        name = self._names.setdefault(run.folder, named and named[0])
        self.reruns[name] += "interrupted" in run.prompt or run.prompt.startswith("Go on")
        return Act(shell=((LOG if writes_log(name) else "") + WORK).format(name=name), tokens=RUN_TOKENS)

    def _reviewer(self, request):
        if MARK not in request.text:
            return self._others["reviewer"][0](request)
        return "HUMAN\nWhy?" if self._random.random() < 0.1 else "ALL_CLEAR"

    def _judge(self, request):
        if MARK not in request.text:
            return self._others["judge"][0](request)
        is_part = "Other agents did this work" not in request.text
        return NOT_YET if is_part and self._random.random() < 0.1 else MET


def writes_log(name):
    return name[-1] in "23"


class Splitter:
    def __init__(self, service, random, patience_s, cast, has_budget):
        self.session = service.session(folder=commit_all(service.folder({"log": "start\n"})), guards=[GUARD])
        self.names = [f"part-{uuid.uuid4().hex[:7]}{number}" for number in range(SUBGOALS)]
        self._random, self._patience_s, self._cast = random, patience_s, cast
        self._budget = RUN_TOKENS // 2 if has_budget else None
        self._found, self._replies = [], {}
        self.user = self.goal = None

    def pursue(self):
        self.user = User(self.session.client, self.session, self._random, self._patience_s)
        call, subgoals = (
            self.user.call,
            [{"intent": f"Write {it}. {MARK}", "checks": [f"test -e {it}"]} for it in self.names],
        )
        body = {"intent": f"Do it all. {MARK}", "subgoals": subgoals, "parallel": PARALLEL}
        self.goal = call("POST", f"{self.session.path}/goals", body | {"token_budget": self._budget})
        path = f"/goals/{self.goal['id']}"
        for _ in range(0 if self._budget else self._random.randint(0, 2)):
            time.sleep(self._random.random() * 4)
            call("POST", self._random.choice([f"{path}/pause", f"{self.session.path}/cancel"]))
            call("POST", f"{path}/resume")
        for _ in range(MOST_RESTS):
            self._await_rest(path)
            self._check_budget()
            if self.goal["status"] != "paused":
                return
            self._help_on(path)

    def _await_rest(self, path):
        """Any news renews the patience."""
        seen, deadline = None, float("inf")
        while time.monotonic() < deadline:
            self._look_at_the_folder()
            self.goal = self.user.call("GET", path)
            if self.goal["status"] != "active":
                return
            if seen != (seen := self.goal["subgoals"]):
                deadline = time.monotonic() + self._patience_s
            time.sleep(0.2)

    def _help_on(self, path):
        call = self.user.call
        stuck = next((each for each in self.goal["subgoals"] if each["state"] in ("asks", "stopped")), None)
        if self.goal["paused_cause"] == "budget":
            self._budget = None
            call("PATCH", path, {"token_budget": None})
        elif stuck and stuck["state"] == "stopped":
            call(
                "POST",
                f"/sessions/{stuck['session_id']}/goals",
                {name: stuck[name] for name in ("intent", "checks")},
            )
        elif stuck:
            prompt = f"Go on, {uuid.uuid4().hex}. {stuck['intent']}"
            if turn := call("POST", f"/sessions/{stuck['session_id']}/turns", {"prompt": prompt}):
                self._replies.setdefault(stuck["session_id"], {})[turn["id"]] = prompt
        call("POST", f"{path}/resume")

    def _check_budget(self):
        in_flight = PARALLEL + sum(self._cast.reruns[name] for name in self.names)
        if self._budget and self.goal["usage"]["tokens"] >= self._budget + in_flight * RUN_TOKENS:
            self._found.append("the family passed its budget by more than the runs in flight")

    def _look_at_the_folder(self):
        folder = self.session.folder
        if len(list(folder.glob("claim-*"))) > 1 or "<<<<<<<" in (folder / "log").read_text():
            self._found.append("the parent's workspace held a merge that fails")

    def breaches(self, runs, redis_was_emptied):
        session, client = self.session, self.session.client
        self._look_at_the_folder()
        yield from dict.fromkeys(self._found)
        self.user.leave(session.frames()[-1]["seq"])
        yield from breaches(session, self.user.diary, runs, redis_was_emptied)
        if (self.goal["status"], states(self.goal)) != ("satisfied", ["landed"] * SUBGOALS):
            yield f"the split goal is {self.goal['status']}, with {states(self.goal)}"
        landings = [turn for turn in session.turns() if turn["outcome"] == "done"]
        log = (session.folder / "log").read_text().split()
        for name in self.names:
            if (times := sum(name in turn["prompt"] for turn in landings)) != 1:
                yield f"{name} landed {times} times"
            if not (session.folder / name).exists() or log.count(name) != writes_log(name):
                yield f"the work of {name} is lost or doubled"
        children = client.items("/sessions", parent_id=session.id)
        if len(children) != SUBGOALS:
            yield f"{SUBGOALS} subgoals have {len(children)} sessions"
        for child in children:
            turns, frames = (client.items(f"/sessions/{child['id']}/{each}") for each in ("turns", "frames"))
            diary = Diary(turns=self._replies.get(child["id"], {}))
            found = breaches_of_turns(turns, frames, diary, runs, redis_was_emptied)
            yield from (f"in {child['id']}, {each}" for each in found)
