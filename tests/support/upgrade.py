"""The work that the released version leaves in a service folder, and a record of how it showed that work.

Each function of `STORIES` makes one session. A test that changes a session has that session to itself.
"""

import hashlib
import os
import re
import subprocess
import time
from dataclasses import dataclass
from functools import partial

from tests.support.model_server import HANG
from tests.support.scripts import NOT_YET, Act, Hold
from tests.support.waiting import eventually

MIB = 1024 * 1024
LIMIT_S = 5

PROJECT = {
    ".gitignore": "data/\n*.db\n",
    "plain.txt": "one\n",
    "windows.txt": "one\r\n",
    "doomed.txt": "doomed\n",
    "tool.sh": "true\n",
    ".env": "MODE=one\n",
    "data/rows.csv": "1\n",
    "large.txt": f"{'x' * 1023}\n" * 2048,
}
EDITS = (
    "echo two >> plain.txt; printf 'two\\r\\n' >> windows.txt; echo MODE=two > .env; echo two >> large.txt",
    "rm doomed.txt; chmod +x tool.sh; echo 2 >> data/rows.csv; echo three >> plain.txt; ln -s plain.txt link;"
    " mkdir new; echo new > 'new/naïve name.txt'; printf '\\0\\1\\2' > new/binary",
)
# The release notices a change to these, but keeps no copy of them.
UNKEPT = {"huge.bin": "\0" * 17 * MIB, "ignored.db": "x" * 2 * MIB}

# In capitals, so that only the file holds the text, and the command that wrote it does not.
START_WORK, WORK = "echo half of the work | tr a-z A-Z > work.txt", "HALF OF THE WORK\n"


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    environ = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    return subprocess.check_output(["git", *identity, *arguments], cwd=folder, env=environ, text=True)


def files_in(folder):
    """Each file's content and whether it is executable, or a link's target."""

    def describe(path):
        if path.is_symlink():
            return os.readlink(path)
        return hashlib.sha256(path.read_bytes()).hexdigest(), bool(path.stat().st_mode & 0o100)

    found = (path for path in folder.rglob("*") if path.is_symlink() or path.is_file())
    return {str(path.relative_to(folder)): describe(path) for path in found}


def diff(session, turn=None):
    """Without the lines that name ignored files, of which the release said nothing."""
    text = session.client.get(f"{session.path}/diff", **({"turn_id": turn["id"]} if turn else {}))
    return re.sub(r"(?m)^# Changed but left out: .* \(ignored: .*\n", "", text)


def roll_back(session, turn):
    return session.client.finished(session.post("rollback", 202, turn_id=turn["id"]))


def without_new_fields(new, old):
    """`new`, less the fields that `old` lacks, at any depth."""
    if isinstance(new, dict) and isinstance(old, dict):
        return {name: without_new_fields(new[name], old[name]) for name in old if name in new}
    if isinstance(new, list) and isinstance(old, list):
        return [*map(without_new_fields, new, old, strict=False), *new[len(old) :]]
    return new


@dataclass
class Before:
    """A session as the release showed it."""

    session: object
    view: dict
    turns: list
    frames: list
    diffs: list  # of each finished turn
    goals: list
    advances: list
    runs: list  # what its agent was asked
    states: list  # `files_in` its folder before its first turn and after each, where a test needs them

    @classmethod
    def record(cls, session, script, states=()):
        client, turns = session.client, session.turns()
        diffs = [diff(session, turn) for turn in turns if turn["status"] == "finished"]
        goals = client.items("/goals", session_id=session.id)
        advances = [each for goal in goals for each in client.items(f"/goals/{goal['id']}/advances")]
        frames, runs = session.frames(), list(script.runs)
        return cls(session, session.view(), turns, frames, diffs, goals, advances, runs, list(states))


def edited(service, files=PROJECT, edits=EDITS, rolled_back=False):
    script = service.script(agent=[Act(shell=each, say="Edited| them.") for each in edits])
    options = {"env": {"FLAVOUR": "mint"}, "checks": ['test "$FLAVOUR" = mint'], "metadata": {"ticket": 7}}
    session = service.session(files, protect=[".gitignore"], max_rounds=2, **options)
    states, turns = [files_in(session.folder)], []
    for _ in edits:
        turns.append(session.run("Edit the files."))
        assert turns[-1]["outcome"] == "done", turns[-1]
        states.append(files_in(session.folder))
    if rolled_back:
        roll_back(session, turns[0])
        assert files_in(session.folder) == states[0]
    return Before.record(session, script, states)


def edited_beyond_recall(service):
    edit = "echo two | tee -a plain.txt huge.bin ignored.db"
    return edited(service, {".gitignore": "*.db\n", "plain.txt": "one\n", **UNKEPT}, [edit])


def told_to_the_built_in_agent(service):
    """Its conversation, unlike the scripted agent's, is stored in the service folder."""
    script, session = service.script(), service.session(agent="builtin")
    turn = session.run("The password is swordfish.")
    assert turn["outcome"] == "done", turn
    return Before.record(session, script)


def cloned(service):
    script = service.script(agent=[Act(shell="echo two >> plain.txt")])
    folder = service.folder({".gitignore": "installed\n", "plain.txt": "one\n"})
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Start"]):
        git(folder, *command)
    setup = {"setup": "echo once >> installed", "checks": ['test "$(cat installed)" = once']}
    session = service.session(folder=folder, isolated=True, **setup)
    assert session.run()["outcome"] == "done"
    return Before.record(session, script)


def planned(service):
    script = service.script(agent=[Act(plan="First the walls, then the roof.")])
    session = service.session(plan_approval="human")
    assert session.run("Build a house.", plan=True)["outcome"] == "human"
    return Before.record(session, script)


def paused(service):
    second = Hold(Act(shell="echo two >> steps.txt"))
    script = service.script(agent=[Act(shell="echo one > steps.txt"), second], judge=[NOT_YET])
    session = service.session()
    goal = session.goal("Climb the stairs.", criteria=["At the top."], checks=["test -s steps.txt"])
    second.reached()
    service.post(f"/goals/{goal['id']}/pause", 202)
    second.release()
    session.await_frame("turn_finished", 2)
    eventually(lambda: not session.view()["turn_id"])
    return Before.record(session, script)


def in_mid_run(service, queued=()):
    script = service.script(agent=[Act(shell=f"{START_WORK}; sleep 600")])
    session = service.session()
    session.send()
    work = session.folder / "work.txt"
    eventually(lambda: work.exists() and work.read_text() == WORK)
    for prompt in queued:
        session.send(prompt)
    return Before.record(session, script)


def in_review(service):
    script = service.script(agent=[Act(shell=START_WORK)], reviewer=[HANG])
    session = service.session()
    session.send()
    eventually(lambda: script.reviews)
    return Before.record(session, script)


def waiting_on_a_limit(service):
    """However long the release takes to stop, it meets the limit again."""
    agent = [Act(shell=START_WORK), lambda _: Act(limit_until=time.time() + LIMIT_S)]
    script = service.script(agent=agent, reviewer=["PROMPT\nDo the other half."])
    session = service.session()
    session.send()
    session.await_status("waiting")
    return Before.record(session, script)


STORIES = {
    "finished": edited,
    "to roll back": edited,
    "to roll back and undo": edited,
    "rolled back": partial(edited, rolled_back=True),
    "to go on": edited,
    "to go on and roll back": edited,
    "beyond recall": edited_beyond_recall,
    "built-in": told_to_the_built_in_agent,
    "clone": cloned,
    "plan": planned,
    "goal": paused,
    "running": in_mid_run,
    "running, to roll back": in_mid_run,
    "queued": partial(in_mid_run, queued=["Second in line.", "Third in line."]),
    "in review": in_review,
    "waiting": waiting_on_a_limit,  # last, since it goes on asking the script
}
