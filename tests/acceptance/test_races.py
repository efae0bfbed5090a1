"""Many quick turns and goals, with stand-ins for the agent, and with chance deciding the order."""

import json
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from random import Random

import pytest

from tests.chaos.run import play
from tests.conftest import DATABASES
from tests.support import faulty, instant
from tests.support.service import receive_until

REVIEW_S = 0.03


@pytest.fixture(params=DATABASES)
def environ(request):
    on_postgres = request.param == "postgres"
    return (
        {"AUTOPILOT_DATABASE_URL": request.getfixturevalue("postgres").new_database()} if on_postgres else {}
    )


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


def test_each_race_for_a_plan_has_exactly_one_winner(own_service, environ):
    """A hundred on each database."""
    with own_service(command=instant.COMMAND, environ=environ) as service, ThreadPoolExecutor(4) as pool:
        winners = Counter(pool.map(lambda seed: race(service, seed), range(100)))
    assert set(winners) == {"user", "reviewer"}


def test_random_verdicts_user_actions_and_doubled_messages_break_no_rule_of_goals(own_service, environ):
    with own_service(command=faulty.COMMAND, environ=environ) as service:
        (service.home.path / "broker").write_text("0 0.5")
        _, found = play(service, seed=3, turns=0, goals=16, users=8, slowest_s=0.2)
        assert found == []
        assert {goal["status"] for goal in service.items("/goals")} >= {"satisfied", "abandoned"}
