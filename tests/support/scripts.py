"""What the scripted agent, reviewer and judge do next, and a record of what they were asked."""

import json
import threading
from dataclasses import asdict, dataclass

from tests.support.model_server import in_order


@dataclass(frozen=True)
class Act:
    """One run of the scripted agent."""

    say: str = "Done."  # "|" splits it into the pieces of a stream
    shell: str = ""
    plan: str = ""
    drafting: bool = False
    crash: str = ""  # its last words
    limit_until: float | None = None
    tokens: int = 1000  # 0 reports no usage


@dataclass(frozen=True)
class Run:
    prompt: str
    conversation: str
    plan_mode: bool
    folder: str


class Hold:
    """A reply that is kept back until the test lets it go."""

    def __init__(self, reply):
        self.reply = reply
        self._reached, self._released = threading.Event(), threading.Event()

    def __call__(self, _request):
        self._reached.set()
        self._released.wait(350)
        return self.reply

    def reached(self):
        assert self._reached.wait(150), "the held reply was never asked for"

    def release(self):
        self._released.set()


def verdict(ok=False, impossible=False, reason="Not there yet.", **more):
    return json.dumps({"ok": ok, "impossible": impossible, "reason": reason, **more})


MET, NOT_YET = verdict(ok=True, reason="It is all there."), verdict()


class Script:
    """Each list gives one reply a request, and its last for ever after. A callable gets the request."""

    def __init__(self, agent=None, reviewer=None, judge=None):
        agent, reviewer, judge = agent or [Act()], reviewer or ["ALL_CLEAR"], judge or [MET]
        self._replies = {
            "agent": in_order(*agent),
            "reviewer": in_order(*reviewer),
            "judge": in_order(*judge),
        }
        self._holds = [each for each in (*agent, *reviewer, *judge) if isinstance(each, Hold)]
        self.runs, self.reviews, self.judgements = [], [], []

    def __call__(self, request):
        if request.model == "agent":
            self.runs.append(run := Run(**json.loads(request.prompt)))
            return json.dumps(asdict(self._replies["agent"](run)))
        (self.reviews if request.model == "reviewer" else self.judgements).append(request)
        return self._replies[request.model](request)

    def release_all(self):
        for hold in self._holds:
            hold.release()
