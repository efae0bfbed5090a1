"""A user and a reviewer deciding the same plan, in an order left to chance. The agent is a stand-in."""

import json
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from random import Random

import pytest

from tests.conftest import DATABASES, database_environ, running
from tests.support import instant
from tests.support.service import receive_until

REVIEW_S = 0.03


@pytest.fixture(params=DATABASES)
def service(request, tmp_path):
    with running(tmp_path, command=instant.COMMAND, environ=database_environ(request)) as service:
        yield service


def race(service, seed):
    """The user decides at a random moment around the reviewer's verdict. Returns who won."""
    random = Random(seed)
    verdict, decision = random.choice(["accepted", "rejected"]), random.choice(["accept", "reject"])
    session = service.session(env={"STEP_S": str(REVIEW_S), "FIXES": str(int(verdict == "rejected"))})
    with session.listen() as socket:
        turn = session.send(plan=True)
        receive_until(socket, "plan_submitted")
    time.sleep(random.random() ** 2 * REVIEW_S * 6)
    reply = service.http.post(f"/v1{session.path}/plan/{decision}", json={"generation": 1})
    outcome = service.finished(turn)["outcome"]

    resolved = [each["data"] for each in session.frames("plan_resolved") if each["data"]["generation"] == 1]
    verdicts = session.frames("autopilot_plan_accepted", "autopilot_prompted")
    acted = any(each["turn_id"] == turn["id"] for each in verdicts)  # an accept's own turn is reviewed too
    seen = (resolved, outcome, acted, len(session.turns()))
    if reply.status_code == 202:
        by_user = {"generation": 1, "decision": f"{decision}ed", "by": "user"}
        assert seen == ([by_user], "superseded", False, 2 if decision == "accept" else 1), json.dumps(seen)
        return "user"
    assert (reply.status_code, *seen) == (
        409,
        [{"generation": 1, "decision": verdict, "by": "reviewer"}],
        "done",
        True,
        1,
    )
    return "reviewer"


def test_each_race_for_a_plan_has_exactly_one_winner(service):
    """A hundred on each database."""
    with ThreadPoolExecutor(4) as pool:
        winners = Counter(pool.map(lambda seed: race(service, seed), range(100)))
    assert set(winners) == {"user", "reviewer"}
