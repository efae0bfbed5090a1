"""What a user waits for, beside the same agent and checks in a bare shell."""

import json
import os
import subprocess
import sys
from pathlib import Path

from tests.benchmarks.load import spread
from tests.benchmarks.real_work import REAL, git, seconds_of, time_of
from tests.benchmarks.systems import ours
from tests.support.cli import Shell
from tests.support.scripts import MET, NOT_YET, Act

ROOT = Path(__file__).parents[2]
AGENT, CHECK, TURNS = "sleep 3; date +%N >> work.txt", "sleep 3", 5
LOOP = f"{CHECK}; for turn in $(seq {TURNS}); do {AGENT}; {CHECK}; done"

# The peers bring a pytest plugin along that is no part of the suite, and takes half a second to load.
SUITE = "python -m pytest -q -p no:langsmith_plugin tests/unit"
# One old test is rewritten and one is added, with the code that it needs.
EDIT = r"""
sed -i 's/^def test_a_bad_file_names_its_fault(.*/&\n    assert named/' tests/unit/test_project.py
printf '\n\ndef test_new():\n    from app.core.text import NEW\n' >> tests/unit/test_settings.py
echo 'NEW = 1' >> app/core/text.py
"""


def shell_loop(postgres, repeats):
    ratios = {"REST": [], "the command line": []}
    agent = f"[agents.plain]\nkind = 'command'\ncommand = {json.dumps(['bash', '-c', AGENT])}"
    with ours(postgres, tables=agent, **REAL) as service:

        def over_rest():
            goal = service.session(agent="plain", checks=[CHECK]).pursue()
            assert (goal["status"], goal["turns_remaining"]) == ("satisfied", 11 - TURNS), goal

        def by_command():
            said = Shell(service)("goal", "Reach the goal.", "--agent", "plain", "--check", CHECK)
            assert f"after {TURNS} turns" in said, said

        for _ in range(repeats):
            loop = seconds_of(lambda: subprocess.run(["bash", "-c", LOOP], cwd=service.folder(), check=True))
            for way, pursue in zip(ratios, (over_rest, by_command), strict=True):
                service.script(judge=[*[NOT_YET] * (TURNS - 1), MET])
                ratios[way].append(seconds_of(pursue) / loop)
    for way, found in ratios.items():
        yield f"A goal of {TURNS} turns through {way}, against the loop", f"{spread(found, 3)} times"


def time_in_checks(postgres, repeats):
    """The suite is this project's own unit tests."""
    env = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    ratios, bare = [], []
    with ours(postgres, **REAL) as service:
        service.script(agent=[Act(shell=EDIT)])
        for _ in range(repeats):
            git(ROOT, "clone", "-q", ".", folder := service.folder())

            def run_suite(folder=folder):
                subprocess.run(
                    SUITE.split(), cwd=folder, env=os.environ | env, capture_output=True, check=True
                )

            run_suite()  # as a user has, so that its bytecode is there
            bare.append(seconds_of(run_suite))
            session = service.session(folder=folder, checks=[SUITE], env=env)
            turn = session.run()
            counts = turn["checks"][0]["tests"]["counts"]
            assert (turn["outcome"], turn["files_changed"], counts["proving"]) == ("done", 3, 1), turn
            start, end = map(time_of, session.frames("check_start", "check_result")[-2:])
            ratios.append((end - start) / bare[-1])
    yield f"The suite of {counts['passed']:,} tests, bare", f"{spread(bare)} s"
    yield "Time in checks, for a round that edits two test files", f"{spread(ratios, 2)} runs of it"
