"""Split goals in tests: a repository to split work in, and an agent that acts by subgoal."""

import subprocess
from collections import Counter

from tests.support.scripts import Act
from tests.support.waiting import eventually


def commit_all(folder):
    identity = ("-c", "user.name=Test", "-c", "user.email=test@example.com")
    for command in (("init", "-q"), ("add", "."), (*identity, "commit", "-qm", "Start", "--allow-empty")):
        subprocess.run(["git", *command], cwd=folder, check=True)
    return folder


class BySubgoal:
    """An agent with acts for each intent: one a run, and the last for ever after.

    An act is a shell command, an `Act`, or a callable such as a `Hold`.
    """

    def __init__(self, **acts):
        self._acts = {name: each if isinstance(each, list) else [each] for name, each in acts.items()}
        self._names, self.runs = {}, Counter()

    def __call__(self, run):
        name = self._names.setdefault(run.folder, run.prompt.split()[0])
        acts = self._acts[name]
        act = acts[min(self.runs[name], len(acts) - 1)]
        self.runs[name] += 1
        act = act(run) if callable(act) else act
        return Act(shell=act) if isinstance(act, str) else act


def states(goal):
    return [each["state"] for each in goal["subgoals"]]


def await_states(client, goal, *wanted):
    def reached():
        found = client.get(f"/goals/{goal['id']}")
        return states(found) == list(wanted) and found

    return eventually(reached, 60, what=str(wanted))
