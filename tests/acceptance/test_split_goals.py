"""Subgoals work side by side in clones, and land one at a time."""

import re
import subprocess
from pathlib import Path

import pytest

from tests.support.cli import Shell
from tests.support.families import BySubgoal, await_states, commit_all, states
from tests.support.scripts import MET, NOT_YET, Act, Hold
from tests.support.waiting import eventually

slow = pytest.mark.slow
PLAN = "## Subgoals\n1. A\n   - a is there\n2. B\n   - after: 1\n\n## Done when\n- Both are there"


def parent(service, files=None, **options):
    return service.session(folder=commit_all(service.folder(files)), **options)


def parts(*names):
    return [{"intent": name} for name in names]


def text(session, name):
    return (session.folder / name).read_text()


def after_landing(session, act, number=1):
    """An act that waits until so many subgoals have landed."""

    def wait(_run):
        eventually(lambda: session.view()["family"]["landed"] >= number, 60)
        return act

    return wait


def side_by_side(session, first, second):
    """Both start from the same files, and the first lands first."""
    held = Hold(first)

    def second_act(run):
        held.release()
        return after_landing(session, second)(run)

    return held, second_act


def clone_of(service, subgoal):
    return service.home.path / "sessions" / subgoal["session_id"] / "clone"


@slow
def test_a_subgoal_starts_from_the_work_that_it_waits_for(either_service):
    service = either_service
    service.script(agent=[BySubgoal(A="mkdir new; echo a > new/a; rm -r old", B="cp new/a b; ls > seen")])
    session = parent(service, {"old/file": "x"})
    goal = session.pursue(subgoals=[{"intent": "A"}, {"intent": "B", "after": [1]}], checks=["test -e b"])
    assert (goal["status"], states(goal)) == ("satisfied", ["landed", "landed"])
    assert (text(session, "b"), text(session, "seen")) == ("a\n", "b\nnew\nseen\n")
    assert not (session.folder / "old").exists()
    assert [(it["origin"], it["outcome"]) for it in session.turns()] == [("landing", "done")] * 2
    assert not any(clone_of(service, each).exists() for each in goal["subgoals"])
    assert len(service.items(f"/goals/{goal['id']}/advances")) == 1


def test_a_textual_conflict_goes_back_to_its_agent(service):
    session = parent(service, {"list": "start\n"})
    a, b = side_by_side(session, "echo a >> list", "echo b >> list")
    resolve = "cp list marked; printf 'start\\na\\nb\\n' > list; grep -c '^[<>]' marked > count; rm marked"
    script = service.script(agent=[BySubgoal(A=a, B=[b, resolve])])
    goal = session.pursue(subgoals=parts("A", "B"))
    assert (goal["status"], text(session, "list"), text(session, "count")) == (
        "satisfied",
        "start\na\nb\n",
        "2\n",
    )
    assert "list: both versions stand between conflict markers" in script.runs[-1].prompt
    assert service.get(f"/goals/{goal['subgoals'][1]['goal_id']}")["turns_used"] == 1


@pytest.mark.parametrize("sandbox", [True, pytest.param(False, marks=slow)])
def test_two_changes_that_fail_together_never_reach_the_parent(service, sandbox):
    session = parent(service, guards=["! (test -e a && test -e b)"], sandbox=sandbox)
    a, b = side_by_side(session, "touch a", "touch b")
    mend = Hold("mv b c")
    script = service.script(agent=[BySubgoal(A=a, B=[b, mend])])
    goal = session.goal(subgoals=parts("A", "B"))
    mend.reached()
    assert not (session.folder / "b").exists()
    assert "Together they fail" in script.runs[-1].prompt
    mend.release()
    assert service.goal_at_rest(goal)["status"] == "satisfied"
    assert sorted(each.name for each in session.folder.iterdir()) == [".git", "a", "c"]


def test_a_merge_that_failed_does_not_land_when_its_landing_was_put_off(service, tmp_path):
    wait = f"touch {tmp_path}/checking; until test -e {tmp_path}/go; do sleep 0.05; done"
    session = parent(service, guards=[f"if test -e a -a -e b; then {wait}; false; fi"], sandbox=False)
    a, b = side_by_side(session, "touch a", "touch b")
    agent = BySubgoal(A=a, B=[b, "mv b c"], Look="true")
    service.script(agent=[agent])
    goal = session.goal(subgoals=parts("A", "B"))
    eventually((tmp_path / "checking").exists, 60)
    session.send("Look around.")  # a user's turn goes first
    (tmp_path / "go").touch()
    assert service.goal_at_rest(goal)["status"] == "satisfied"
    assert sorted(each.name for each in session.folder.iterdir()) == [".git", "a", "c"]


def test_the_others_go_on_while_a_subgoal_asks(service):
    def reviewer(request):
        return "HUMAN\nWhich currency?" if "I need a currency" in request.text else "ALL_CLEAR"

    agent = BySubgoal(A=[Act(say="I need a currency"), "touch a"], B="touch b", C="touch c")
    script = service.script(agent=[agent], reviewer=[reviewer])
    session = parent(service)
    goal = session.pursue(subgoals=[*parts("A", "B"), {"intent": "C", "after": [1]}], parallel=1)
    assert (goal["cause"], states(goal)) == ("subgoal_asks", ["asks", "landed", "waiting"])
    assert "Subgoal 1 (A" in goal["paused_reason"]
    assert "Which currency?" in session.view()["attention"]
    service.post(f"/sessions/{goal['subgoals'][0]['session_id']}/turns", prompt="Euros.")
    assert states(service.goal_at_rest(goal)) == ["landed"] * 3
    assert script.runs[2].prompt.startswith("Euros.")


def test_a_budget_that_runs_out_holds_for_the_whole_family(service):
    agent = BySubgoal(A="touch a", B=[Act(shell="touch half", tokens=500_000), "touch b"], C="touch c")
    service.script(agent=[agent], judge=[MET, NOT_YET, MET])
    session = parent(service)
    goal = session.pursue(subgoals=parts("A", "B", "C"), parallel=1, token_budget=400_000)
    assert (goal["cause"], states(goal)) == ("token_budget", ["landed", "waiting", "waiting"])
    assert agent.runs == {"A": 1, "B": 1}
    assert goal["usage"]["tokens"] == sum(each["usage"]["tokens"] for each in goal["subgoals"])
    service.post(f"/sessions/{goal['subgoals'][1]['session_id']}/turns", 409, prompt="Go on.")
    service.call("PATCH", f"/goals/{goal['id']}", {"token_budget": None})
    service.post(f"/goals/{goal['id']}/resume")
    assert states(service.goal_at_rest(goal)) == ["landed"] * 3


def test_a_cancel_stops_the_whole_family(either_service):
    service, holds = either_service, [Hold("touch a"), Hold("touch b")]
    agent = BySubgoal(A=holds[0], B=holds[1], C="touch c")
    service.script(agent=[agent])
    session = parent(service)
    goal = session.goal(subgoals=parts("A", "B", "C"), parallel=2)
    for hold in holds:
        hold.reached()
    session.post("cancel")
    goal = service.get(f"/goals/{goal['id']}")
    assert (goal["paused_cause"], states(goal)) == ("cancel", ["paused", "paused", "waiting"])
    for child in goal["subgoals"][:2]:
        (turn,) = service.items(f"/sessions/{child['session_id']}/turns")
        assert service.finished(turn)["outcome"] == "cancelled"
    assert (session.view()["status"], session.turns(), agent.runs["C"]) == ("idle", [], 0)
    for hold in holds:
        hold.release()


@slow
def test_a_cancel_in_mid_landing_leaves_the_work_in_its_clone(service):
    gate = service.folder()
    # It hangs only while the subgoal's own work is out of its clone.
    guard = f"if test -e a -a ! -e b -a -e {gate}/armed; then touch {gate}/hung; sleep 100; fi"
    session = parent(service, guards=[guard], allow=[str(gate)])
    a, b = side_by_side(session, "touch a", f"touch b {gate}/armed")
    service.script(agent=[BySubgoal(A=a, B=b)])
    goal = session.goal(subgoals=parts("A", "B"))
    eventually((gate / "hung").exists, 60)
    session.post("cancel")
    goal = await_states(service, goal, "landed", "ready")
    assert (clone_of(service, goal["subgoals"][1]) / "b").exists()
    assert not (session.folder / "b").exists()
    (gate / "armed").unlink()
    service.post(f"/goals/{goal['id']}/resume")
    assert service.goal_at_rest(goal)["status"] == "satisfied"
    assert (session.folder / "b").exists()


@slow
def test_a_paused_family_goes_on_after_a_resume(service):
    hold = Hold("touch a")
    service.script(agent=[BySubgoal(A=hold, B="touch b")])
    goal = parent(service).goal(subgoals=parts("A", "B"), parallel=1)
    hold.reached()
    assert states(service.post(f"/goals/{goal['id']}/pause")) == ["paused", "waiting"]
    hold.release()
    service.post(f"/goals/{goal['id']}/resume")
    assert states(service.goal_at_rest(goal)) == ["landed", "landed"]


@slow
def test_abandoning_a_family_deletes_no_work(service):
    hold = Hold("true")
    service.script(agent=[BySubgoal(A=["echo mine > a", hold])], judge=[NOT_YET])
    session = parent(service)
    goal = session.goal(subgoals=parts("A"))
    hold.reached()
    (row,) = service.post(f"/goals/{goal['id']}/abandon")["subgoals"]
    eventually(lambda: service.get(f"/sessions/{row['session_id']}")["status"] == "idle")
    hold.release()
    assert service.get(f"/goals/{row['goal_id']}")["status"] == "abandoned"
    assert "stays" in service.call("DELETE", session.path, expect=409)["detail"]
    assert (clone_of(service, row) / "a").read_text() == "mine\n"
    service.call("DELETE", session.path, params={"force": "true"})
    service.call("GET", f"/sessions/{row['session_id']}", expect=404)


@slow
def test_a_landing_keeps_the_checks_of_landed_subgoals_passing(service):
    service.script(agent=[BySubgoal(A="touch a", B="rm -f a; touch b")])
    session = parent(service)
    listed = [
        {"intent": "A", "checks": ["test -e a"]},
        {"intent": "B", "checks": ["test -e b"], "after": [1]},
    ]
    goal = session.pursue(subgoals=listed, judge="checks", turn_budget=1)
    assert (goal["cause"], states(goal)) == ("subgoal_stopped", ["landed", "stopped"])
    assert (session.folder / "a").exists()


@slow
def test_a_retry_of_a_stopped_subgoal_lands(service):
    service.script(agent=[BySubgoal(A=["true", "touch a"])])
    listed = [{"intent": "A", "checks": ["test -e a"]}]
    goal = parent(service, autopilot=False).pursue(subgoals=listed, judge="checks", turn_budget=1)
    assert states(goal) == ["stopped"]
    service.post(f"/sessions/{goal['subgoals'][0]['session_id']}/goals", **listed[0], judge="checks")
    assert service.goal_at_rest(goal)["status"] == "satisfied"


@slow
def test_a_waiver_lands_with_its_subgoal(service):
    test = "import unittest, value\nclass T(unittest.TestCase):\n    def test(self): assert value.N == {}\n"
    files = {"value.py": "N = 1\n", "test_value.py": test.format(1)}
    session = parent(service, files, checks=["python3 -m unittest"])
    a, b = side_by_side(session, "touch a", "sed -i s/1/22/ value.py test_value.py")
    agent = BySubgoal(A=a, B=b)
    service.script(agent=[agent], reviewer=["ALL_CLEAR\nWAIVE test_value.py: the request changes N"])
    goal = session.pursue(subgoals=parts("A", "B"))
    assert (goal["status"], agent.runs["B"], text(session, "value.py")) == ("satisfied", 1, "N = 22\n")
    assert "waived" in [each["kind"] for each in goal["doubts"]]


@slow
def test_a_landing_can_be_rolled_back(service):
    service.script(agent=[BySubgoal(A="touch a", B="echo changed > kept")])
    session = parent(service, {"kept": "mine\n"})
    goal = session.pursue(subgoals=parts("A", "B"), parallel=1)
    session.post("rollback", turn_id=goal["subgoals"][1]["turn_id"])
    assert (text(session, "kept"), text(session, "a")) == ("mine\n", "")
    assert states(service.get(f"/goals/{goal['id']}")) == ["landed", "rolled_back"]


@slow
def test_the_users_edit_during_a_subgoal_is_merged_with_its_work(service):
    session = parent(service, {"file": "one\n\n\ntwo\n"})

    def edit(_run):
        (session.folder / "file").write_text("one\n\n\nmine\n")
        return "sed -i s/one/theirs/ file"

    service.script(agent=[BySubgoal(A=edit)])
    assert session.pursue(subgoals=parts("A"))["status"] == "satisfied"
    assert text(session, "file") == "theirs\n\n\nmine\n"


@slow
def test_an_isolated_parent_commits_each_landing(service):
    service.script(agent=[BySubgoal(A="touch a", B="test -e a && test -e ready && touch b")])
    session = parent(service, {".gitignore": "ready\n"}, isolated=True, setup="touch ready")
    assert session.pursue(subgoals=parts("A", "B"), parallel=1)["status"] == "satisfied"
    assert [(it["files"], bool(it["commit"])) for it in session.turns()] == [(["a"], True), (["b"], True)]
    assert not (session.folder / "a").exists()


@slow
def test_only_the_parent_of_a_git_url_pushes(service):
    service.script(agent=[BySubgoal(A="touch a", B="test -e a && touch b")])
    remote = commit_all(service.folder({"file": "x"}))
    session = service.session(folder=f"file://{remote}", push=True, branch="night")
    assert session.pursue(subgoals=parts("A", "B"), parallel=1)["status"] == "satisfied"

    def git(*arguments):
        return subprocess.check_output(["git", *arguments], cwd=remote, text=True).split()

    assert git("ls-tree", "--name-only", "night") == ["a", "b", "file"]
    assert len(git("for-each-ref", "--format=%(refname)")) == 2


@slow
def test_setup_runs_again_when_a_list_of_packages_has_landed(service):
    files = {".gitignore": "installed\n", "requirements.txt": "old\n"}
    files[".autopilot.toml"] = 'setup = "cp requirements.txt installed"\n'
    session = parent(service, files)
    a, b = side_by_side(session, "echo new | tee requirements.txt > installed", "touch b")
    agent = BySubgoal(A=a, B=b)
    service.script(agent=[agent])
    listed = [{"intent": "A"}, {"intent": "B", "checks": ["cmp requirements.txt installed"]}]
    goal = session.goal(subgoals=listed, turn_budget=1)
    await_states(service, goal, "landed", "landed")


@slow
def test_no_git_hook_lands_in_the_users_folder(service):
    service.script(agent=[BySubgoal(A="echo changed > hooks/pre-commit")])
    session = parent(service, {"hooks/pre-commit": "mine\n"})
    subprocess.run(["git", "config", "core.hooksPath", "hooks"], cwd=session.folder, check=True)
    goal = session.pursue(subgoals=parts("A"), turn_budget=1)
    assert (states(goal), text(session, "hooks/pre-commit")) == (["stopped"], "mine\n")


@slow
def test_a_clone_with_ignored_work_is_kept(service):
    service.script(agent=[BySubgoal(A="touch a; echo rows > data.db")])
    goal = parent(service, {".gitignore": "*.db\n"}).pursue(subgoals=parts("A"))
    clone = clone_of(service, goal["subgoals"][0])
    assert (clone / "data.db").read_text() == "rows\n"
    assert any(str(clone) in each["text"] for each in goal["doubts"])


@slow
def test_a_parent_that_is_not_met_goes_on_as_an_ordinary_goal(service):
    service.script(agent=[Act(shell="touch a"), Act(shell="touch rest")])
    session = parent(service, checks=["test -e rest"])
    assert session.pursue(subgoals=parts("A"))["status"] == "satisfied"
    assert [each["origin"] for each in session.turns()] == ["landing", "continuation"]


@slow
def test_an_accepted_split_plan_starts_the_subgoals(service):
    script = service.script(agent=[Act(plan=PLAN), Act(shell="touch a"), Act(shell="touch b")])
    goal = parent(service).pursue(split=True)
    assert (goal["status"], goal["criteria"]) == ("satisfied", ["Both are there"])
    assert [(run.plan_mode, run.prompt[0]) for run in script.runs] == [
        (True, "R"),
        (False, "A"),
        (False, "B"),
    ]


@slow
def test_a_split_plan_with_a_cycle_is_sent_back(service):
    cyclic = Act(plan=PLAN.replace("a is there", "after: 2"))
    script = service.script(agent=[cyclic, Act(plan=PLAN), Act()])
    assert states(parent(service).pursue(split=True)) == ["landed", "landed"]
    assert "holds a cycle" in script.runs[1].prompt


@slow
def test_a_goal_too_small_to_split_runs_as_it_is(service):
    script = service.script(agent=[Act(plan="1. Open it.\n2. Mend it."), Act(shell="touch a")])
    session = parent(service)
    goal = session.pursue(split=True)
    assert (goal["status"], goal["subgoals"]) == ("satisfied", [])
    assert Path(script.runs[1].folder) == session.folder


@slow
def test_the_user_can_have_the_last_word_on_a_split_plan(service):
    service.script(agent=[Act(plan=PLAN), Act()])
    shell = Shell(service)
    commit_all(shell.folder)
    assert "plan accept" in shell("goal", "Do both.", "--split", "--approve-plans", expect=3)
    assert "2 of 2 landed" in shell("plan", "accept")


@slow
def test_a_list_on_the_command_line_is_followed_to_its_report(service):
    service.script(
        agent=[BySubgoal(A=[Act(say="I wonder"), "touch a"], B="touch b")],
        reviewer=[lambda request: "HUMAN\nWhich one?" if "I wonder" in request.text else "ALL_CLEAR"],
    )
    shell = Shell(service, {"todo.md": "# Tonight\r\n- [x] Old\r\n- [ ] A\r\n- [ ] B\r\n"})
    commit_all(shell.folder)
    told = shell("goal", "Do the list.", "--subgoals", "todo.md", "--parallel", "2", expect=3)
    assert "Which one?" in told
    assert re.search(r"2  landed +\w{8}  B \(1 file\)", told)
    assert [line.count("└") for line in shell("ls", "--here").splitlines() if "subgoal  " in line] == [1, 1]
    assert "Goal satisfied" in shell("reply", "The first.")
    assert re.findall(r"\*\*(\d), (\w+):", shell("report")) == [("1", "landed"), ("2", "landed")]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"subgoals": []}, "is empty"),
        ({"subgoals": parts("A") * 101}, "at most 100"),
        ({"subgoals": [{"intent": "A", "after": [2]}]}, "comes after 2"),
        ({"subgoals": [{"intent": "A", "after": [2]}, {"intent": "B", "after": [1]}]}, "1 after 2 after 1"),
        ({"subgoals": parts("A"), "judge": "checks"}, "no check of its own"),
        ({"subgoals": parts("A"), "split": True}, "not both"),
        ({"parallel": 2}, "is for a goal with"),
        ({"subgoals": parts("A")}, "not a git repository"),
        ({"split": True}, "not a git repository"),
    ],
)
def test_bad_subgoals_are_refused_with_the_cause(service, body, cause):
    assert cause in str(service.session().post("goals", 422, intent="Do it all.", **body))
