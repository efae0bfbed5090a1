"""Random diffs, contexts, rounds, outages and crashes: no turn is done on a line that no review read.

COVERAGE_SEEDS sets how many are tried.
"""

import os
import re
import shlex
from contextlib import suppress
from random import Random

import pytest

from app import failpoints
from app.store.records import Turn
from app.supervisor.commands import sessions, turns
from app.supervisor.turn.driver import run_turn
from tests.support.model_server import Failure
from tests.support.reviewers import Limited
from tests.support.scripts import Act

SEEDS = int(os.environ.get("COVERAGE_SEEDS", 8))


class Crash(BaseException):
    """Takes with it all that the worker had not saved."""


class Project:
    """Every line holds words that no other has."""

    def __init__(self, random):
        self._random, self._words = random, iter(range(10**9))
        self.files = {f"f{number}.py": self._lines() for number in range(random.randint(1, 12))}

    def _lines(self):
        widths = self._random.choices([1, 4, 300], [60, 39, 1], k=self._random.choice([1, 20, 150]))
        return [" ".join(f"w{next(self._words)}x" for _ in range(width)) for width in widths]

    def words(self):
        return {word for lines in self.files.values() for line in lines for word in line.split()}

    def edit(self):
        """A shell script that does to the folder what this does to `files`."""
        random, script = self._random, []
        for _ in range(random.randint(0, 8)):
            name = f"f{random.randrange(14)}.py"
            lines = self.files.pop(name, [])
            script.append(f"rm -f {name}")
            if random.random() < 0.85:
                at = random.randint(0, len(lines))
                lines[at : at + random.randint(0, 30)] = self._lines()
                name = name if random.random() < 0.8 else f"moved{next(self._words)}.py"
                self.files[name] = lines
                script.append(f"printf '%s\\n' {shlex.join(lines)} > {name}")
        return "\n".join(script)


def drive(parts, turn, random, monkeypatch):
    """Takes the turn's tasks as a worker would, and as its rescuer would after a crash."""
    live = f"autopilot:{{{turn.session_id}}}:live"

    def crash_now_and_then(point):
        if point.startswith("commit of") and point != "commit of flush" and random.random() < 0.08:
            raise Crash

    monkeypatch.setattr(failpoints, "observers", [crash_now_and_then])
    while (turn := parts.store.get(Turn, turn.id)).status != "finished":
        parts.redis.client.hdel(live, "lease")
        task = (parts.redis.client.hget(live, "step") or b"").split()
        with suppress(Crash):
            run_turn(parts, turn.session_id, turn.id, int(task[2]) if task[2:] else 0)
    return turn


@pytest.mark.parametrize("seed", range(SEEDS))
def test_no_turn_is_done_on_a_line_that_no_review_read(parts, unstarted, monkeypatch, seed):
    random = Random(seed)
    project, accepted = Project(random), []
    folder = unstarted.folder(
        {name: "".join(f"{it}\n" for it in lines) for name, lines in project.files.items()}
    )
    before, edits = project.words(), {}

    def agent(_run):
        script = unstarted.root / "tools" / f"{seed}-{len(edits)}.sh"  # too long for a command line
        edits[script] = script.write_text(project.edit())
        return Act(shell=f"sh {script}")

    def reply(text):
        outage = Failure(500, headers={"Retry-After": "0.01"})
        said = random.choices(
            ["ALL_CLEAR", "PROMPT\nMore.", "Hm.", outage], [80, 20 / len(edits) ** 2, 2, 4]
        )[0]
        if said not in ("Hm.", outage):
            accepted.append(text)
        return said

    context = random.choice([2048, 3000, 4096, 8000, 32_000, 200_000])
    unstarted.script(agent=[agent], reviewer=[Limited(context, reply, cuts=context in (2048, 4096))])
    session = sessions.create_session(parts, workspace=str(folder), max_rounds=8)
    turn = drive(parts, turns.submit_turn(parts, session.id, "Do it.", plan=False), random, monkeypatch)

    assert turn.outcome in ("done", "capped") or turn.cause == "unreadable_review", turn.reason
    if turn.outcome == "done":
        after = {word for file in folder.iterdir() for word in file.read_text().split()}
        assert (before ^ after) - set(re.findall(r"w\d+x", "\n".join(accepted))) == set()
