"""A broker that loses and doubles messages."""

import pytest

from tests.chaos.run import play
from tests.conftest import DATABASES, database_environ, running
from tests.support import faulty
from tests.support.scripts import MET, NOT_YET
from tests.support.waiting import eventually


@pytest.fixture(scope="module", params=DATABASES)
def service(request, tmp_path_factory):
    root = tmp_path_factory.mktemp("broker")
    with running(root, command=faulty.COMMAND, environ=database_environ(request)) as service:
        yield service


def test_lost_and_doubled_messages_change_nothing(service):
    broker = service.home.path / "broker"
    script = service.script(reviewer=["PROMPT\nMore.", "ALL_CLEAR"], judge=[NOT_YET, MET])
    session = service.session()
    broker.write_text("1 0")
    goal = session.goal()
    eventually((service.home.path / "dropped").exists)
    broker.write_text("0 1")
    assert service.goal_at_rest(goal)["turns_used"] == 1
    assert (len(script.runs), len(script.reviews), len(script.judgements)) == (3, 3, 2)
    assert "task_due" in service.log()


def test_random_verdicts_user_actions_and_doubled_messages_break_no_rule_of_goals(service):
    (service.home.path / "broker").write_text("0 0.5")
    _, found = play(service, seed=3, turns=0, goals=12, users=6, slowest_s=0.2)
    assert found == []
    assert {goal["status"] for goal in service.items("/goals")} >= {"satisfied", "abandoned"}
