"""The released version writes a service folder and is stopped. The present code then opens that folder.

These tests see only the API and the user's files, so no change of layout or storage is a reason to edit them.
"""

import json
import shutil
import signal
import time
from dataclasses import dataclass

import pytest

from tests.conftest import DATABASES, database_environ
from tests.support.model_server import ModelServer
from tests.support.release import REPOSITORY, Release, code_run_by
from tests.support.scripts import MET, NOT_YET, Act
from tests.support.service import Service, processes_under
from tests.support.upgrade import STORIES, UNKEPT, WORK, Before, diff, files_in, git, roll_back
from tests.support.upgrade import without_new_fields as known
from tests.support.waiting import eventually

pytestmark = pytest.mark.timeout(600)  # the first test also waits for the release to be installed and used

UNDER_WAY = ("running", "in review", "waiting")
AT_REST = [name for name in STORIES if name not in (*UNDER_WAY, "queued", "running, to roll back")]


@dataclass
class Upgrade:
    service: Service
    coder: ModelServer  # the built-in agent's model
    script: object  # what the agent, the reviewer and the judge were asked after the upgrade
    before: dict  # by story, as the release showed it
    opened: dict  # by story, as the present code showed it before any test acted
    code: list  # where the release's parts ran from, and then the present ones

    def runs(self, story):
        folder = self.before[story].runs[0].folder
        return [run for run in self.script.runs if run.folder == folder]


def code_of(service):
    return [code_run_by(service.processes(part)[0]) for part in ("web", "worker")]


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    return Release(tmp_path_factory.mktemp("release"))


@pytest.fixture(scope="module", params=DATABASES)
def upgrade(request, release, tmp_path_factory):
    root, environ = tmp_path_factory.mktemp("upgrade"), database_environ(request)
    with ModelServer() as model, ModelServer(lambda _: "Noted.") as coder:
        tables = f'[models.coder]\nbase_url = "{coder.base_url}"\nname = "coder"'
        settings = 'shutdown_grace_s = 0\nmodel = "coder"'
        service = Service(root, model, settings=settings, tables=tables, environ=environ)
        present, service.command = service.command, release.command
        service.start()
        try:
            code = [code_of(service)]
            before = {name: story(service) for name, story in STORIES.items()}
        finally:
            service.stop(signal.SIGTERM)  # as `autopilot down` does
        eventually(lambda: not processes_under(root))
        mine, stopped = before["running, to roll back"].session.folder / "mine.txt", time.time()
        eventually(lambda: mine.touch() or mine.stat().st_ctime > stopped)  # file times move in ticks

        def judge(_request):
            return MET if (before["goal"].session.folder / "later.txt").exists() else NOT_YET

        script = service.script(agent=[Act(shell="echo later >> later.txt")], judge=[judge])
        service.command = present
        with service:
            opened = {name: Before.record(before[name].session, script) for name in AT_REST}
            yield Upgrade(service, coder, script, before, opened, [*code, code_of(service)])


def test_the_release_wrote_the_folder_that_the_present_code_opened(upgrade, release):
    assert upgrade.code == [[{release.source}] * 2, [{REPOSITORY}] * 2]


def test_the_release_left_work_in_every_state(upgrade):
    def states(story):
        return [turn["status"] for turn in upgrade.before[story].turns]

    assert [states(story) for story in UNDER_WAY] == [["running"], ["running"], ["waiting"]]
    assert states("queued") == ["running", "queued", "queued"]
    assert upgrade.before["plan"].view["pending_plan"]
    assert [(goal["status"], goal["turns_used"]) for goal in upgrade.before["goal"].goals] == [("paused", 1)]


@pytest.mark.parametrize("part", ["view", "turns", "frames", "diffs", "goals", "advances"])
def test_what_was_at_rest_reads_the_same(upgrade, part):
    old = {story: getattr(upgrade.before[story], part) for story in AT_REST}
    new = {story: getattr(upgrade.opened[story], part) for story in AT_REST}
    assert any(old.values())
    assert known(new, old) == old


def test_every_session_is_listed(upgrade):
    listed = [each["id"] for each in upgrade.service.items("/sessions")]
    assert listed == [each.session.id for each in reversed(upgrade.before.values())]


def test_a_listener_replays_old_frames_from_any_number(upgrade):
    old = upgrade.before["finished"]
    with old.session.listen(after=3) as socket:
        heard = [json.loads(socket.recv(30)) for _ in old.frames[3:]]
    assert known(heard, old.frames[3:]) == old.frames[3:]


def test_a_sessions_whole_diff_still_applies(upgrade, tmp_path):
    old = upgrade.before["finished"]
    folder = shutil.copytree(old.session.folder, tmp_path / "copy", symlinks=True)
    (tmp_path / "patch").write_bytes(diff(old.session).encode())
    git(folder, "apply", "--reverse", tmp_path / "patch")
    ignored = {name: old.states[-1][name] for name in (".env", "data/rows.csv")}
    assert files_in(folder) == old.states[0] | ignored


def test_old_turns_roll_back_one_by_one(upgrade):
    old = upgrade.before["to roll back"]
    for number in (1, 0):
        roll_back(old.session, old.turns[number])
        assert files_in(old.session.folder) == old.states[number]


def test_the_rollback_of_old_turns_can_be_undone(upgrade):
    old = upgrade.before["to roll back and undo"]
    rollback = roll_back(old.session, old.turns[0])
    assert files_in(old.session.folder) == old.states[0]
    roll_back(old.session, rollback)
    assert files_in(old.session.folder) == old.states[-1]


def test_an_old_rollback_names_the_first_turn_that_it_reverted(upgrade):
    rollback = upgrade.opened["rolled back"].turns[-1]
    assert rollback["prompt"] == f"Roll back to before turn {rollback['reverts_from']}."


def test_an_old_rollback_can_be_undone(upgrade):
    old = upgrade.before["rolled back"]
    roll_back(old.session, old.turns[-1])
    assert files_in(old.session.folder) == old.states[-1]


def test_one_rollback_spans_old_and_new_turns(upgrade):
    old = upgrade.before["to go on and roll back"]
    assert old.session.run()["files"] == ["later.txt"]
    roll_back(old.session, old.turns[0])
    assert files_in(old.session.folder) == old.states[0]


def test_a_run_that_was_open_rolls_back_without_what_the_user_wrote_during_the_upgrade(upgrade):
    old = upgrade.before["running, to roll back"]
    roll_back(old.session, upgrade.service.finished(old.turns[0]))
    assert list(files_in(old.session.folder)) == ["mine.txt"]


def test_a_rollback_spares_the_files_of_which_the_release_kept_no_copy(upgrade):
    old = upgrade.before["beyond recall"]
    rollback = roll_back(old.session, old.turns[0])
    assert files_in(old.session.folder) == old.states[0] | {name: old.states[1][name] for name in UNKEPT}
    assert all(name in rollback["reason"] for name in UNKEPT)


@pytest.fixture(scope="module")
def further_turn(upgrade):
    return upgrade.before["to go on"].session.run("One thing more.")


def test_a_further_turn_goes_on_with_the_agents_conversation(upgrade, further_turn):
    (run,) = upgrade.runs("to go on")
    assert run.conversation == upgrade.before["to go on"].runs[-1].conversation


def test_a_further_turn_is_credited_with_its_own_change_alone(further_turn):
    assert (further_turn["number"], further_turn["files"], further_turn["tampered"]) == (3, ["later.txt"], [])


def test_a_further_turn_passes_the_sessions_check_with_its_variables(further_turn):
    exit_codes = [check["exit_code"] for check in further_turn["checks"]]
    assert (further_turn["outcome"], exit_codes) == ("done", [0])


def test_the_built_in_agent_remembers_its_conversation(upgrade):
    old = upgrade.before["built-in"]
    assert old.session.run("What is the password?")["outcome"] == "done"
    said = [old.turns[0]["prompt"], "Noted.", "What is the password?"]
    messages = upgrade.coder.requests[-1].messages
    assert all(text in message.text for text, message in zip(said, messages, strict=True))


def test_a_clones_further_turn_is_committed_on_top_of_the_old_one(upgrade):
    old = upgrade.before["clone"]
    turn, source = old.session.run(), old.session.folder
    assert turn["outcome"] == "done"  # its check fails if the setup's work is lost, or is done again
    ref = f"refs/remotes/autopilot/{old.session.id}"
    assert git(source, "rev-list", "-2", ref).split() == [turn["commit"], old.turns[0]["commit"]]
    assert git(source, "diff", "--name-status", f"{ref}~", ref) == "A\tlater.txt\n"


def test_a_pending_plan_is_implemented_once_accepted(upgrade):
    old = upgrade.before["plan"]
    plan = old.view["pending_plan"]
    turn = upgrade.service.finished(
        old.session.post("plan/accept", 202, generation=plan["generation"])["turn"]
    )
    assert (turn["outcome"], turn["files"]) == ("done", ["later.txt"])
    (run,) = upgrade.runs("plan")
    assert all(part in run.prompt for part in ("Build a house.", plan["text"]))


def test_a_paused_goal_is_satisfied_once_resumed(upgrade):
    old = upgrade.before["goal"]
    assert not upgrade.runs("goal")
    upgrade.service.post(f"/goals/{old.goals[0]['id']}/resume", 202)
    goal = upgrade.service.goal_at_rest(old.goals[0])
    assert (goal["status"], goal["turns_used"]) == ("satisfied", 2)
    (run,) = upgrade.runs("goal")
    assert run.conversation == old.runs[-1].conversation


def test_queued_turns_run_once_each_in_their_order(upgrade):
    queued = [upgrade.service.finished(turn) for turn in upgrade.before["queued"].turns[1:]]
    assert [(turn["outcome"], turn["files"]) for turn in queued] == [("done", ["later.txt"])] * 2
    *resumed, second, third = upgrade.runs("queued")
    assert queued[0]["prompt"] in second.prompt
    assert queued[1]["prompt"] in third.prompt
    assert not any(queued[0]["prompt"] in run.prompt for run in resumed)


@pytest.mark.parametrize("story", UNDER_WAY)
class TestATurnThatWasUnderWay:
    @pytest.fixture
    def old(self, upgrade, story):
        return upgrade.before[story]

    @pytest.fixture
    def turn(self, upgrade, old):
        return upgrade.service.finished(old.turns[0])

    def test_resumes_or_goes_to_a_person(self, upgrade, story, old, turn):
        if turn["outcome"] == "human":
            old.session.await_status("needs_human")
            assert turn["reason"]
        else:
            assert turn["outcome"] == "done"
            runs_left = 0 if story == "in review" else 1
            assert [run.conversation for run in upgrade.runs(story)] == [old.runs[0].conversation] * runs_left

    def test_keeps_its_work_on_disk(self, old, turn):
        assert (old.session.folder / "work.txt").read_text() == WORK

    def test_keeps_its_work_in_its_diff(self, old, turn):
        assert f"+{WORK}" in diff(old.session, turn)
        assert "work.txt" in turn["files"]

    def test_adds_to_its_frames_without_a_gap(self, old, turn):
        old.session.await_frame("turn_finished")
        frames = old.session.frames()
        assert known(frames[: len(old.frames)], old.frames) == old.frames
        assert [frame["seq"] for frame in frames] == list(range(1, len(frames) + 1))

    def test_starts_and_ends_once(self, old, turn):
        old.session.await_frame("turn_finished")
        ends = old.session.frames("turn_started", "turn_finished")
        assert [frame["type"] for frame in ends] == ["turn_started", "turn_finished"]
