"""What `make demo` runs, in an environment that has no agent, login or key."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import psutil

from tests.support.model_server import HANG, ModelServer
from tests.support.real_agents import private_environ
from tests.support.service import processes_under
from tests.support.waiting import eventually

ROOT = Path(__file__).parents[2]
VERDICTS = "autopilot_prompted, autopilot_plan_accepted, autopilot_prompted, autopilot_done"


@contextmanager
def demo(folder, **variables):
    """Afterwards, no process and no file of it may be left."""
    (scratch := folder / "scratch").mkdir()
    with subprocess.Popen(
        [sys.executable, "-m", "demo"],
        cwd=ROOT,
        env=private_environ(folder) | {"TMPDIR": str(scratch)} | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            process.terminate()
    eventually(lambda: not processes_under(scratch))
    assert not list(scratch.iterdir())


def test_the_demo_mends_the_sample_and_meets_a_goal(tmp_path):
    with demo(tmp_path) as process:
        output, _ = process.communicate()

    assert process.returncode == 0, output
    rest = output
    caught = ("as the user left them", "3 not less than or equal to 1", "The reviewer approved, but")
    for milestone in (
        "scripted",
        "already fails",
        *caught,
        VERDICTS,
        "Not yet",
        "satisfied",
        "Ran 4 tests",
        "OK",
    ):
        _, found, rest = rest.partition(milestone)
        assert found, f"{milestone!r} is missing or out of order in:\n{output}"
    assert "autopilot run" in output.splitlines()[-1]


def test_the_users_model_runs_in_the_sandbox_and_ctrl_c_leaves_nothing(tmp_path):
    with ModelServer(lambda request: HANG) as model:
        (home := tmp_path / "own-home").mkdir()
        (home / "autopilot.toml").write_text(
            f'model = "mine"\nmodels.mine = {{ base_url = "{model.base_url}", name = "my-own" }}\n'
        )
        with demo(tmp_path, AUTOPILOT_HOME=str(home)) as process:
            assert model.wait_for().model == "my-own"
            tree = psutil.Process(process.pid).children(recursive=True)
            assert "bwrap" in [each.name() for each in tree]
            os.killpg(process.pid, signal.SIGINT)
            output, _ = process.communicate()

    assert process.returncode == 130, output
    assert "Using your model, mine" in output
    assert [each.name for each in home.iterdir()] == ["autopilot.toml"]
