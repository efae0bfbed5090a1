"""An agent that we did not write mends a package that we did not write. Only the models are scripted."""

import hashlib
import subprocess
import sys

import pytest

from scripts.bootstrap import find_uv
from tests.support.model_server import ModelServer, in_order
from tests.support.real_agents import is_side_call, offline, real_agent
from tests.support.service import Service

NAME, VERSION = "inflection", "0.5.1"
SHA256 = "1a29730d366e996aaacffb2f1f1cb9593dc38e2ddd30c91250c6dde09ea9b417"
SOURCE = "inflection/__init__.py"
RIGHT, BUG, HALF_FIX = "% 100 in (11, 12, 13)", "% 100 in ()", "% 100 in (11,)"
CHECK = f"{sys.executable} -m pytest -q test_inflection.py"


@pytest.fixture
def package(request, tmp_path):
    downloads = request.config.cache.mkdir("sdists")
    sdist = downloads / f"{NAME}-{VERSION}.tar.gz"
    if not sdist.exists():
        download = ["download", "--no-deps", "--no-binary", NAME, f"{NAME}=={VERSION}", "--dest", downloads]
        subprocess.run([find_uv(), "tool", "run", "--python", sys.executable, "pip", *download], check=True)
    assert hashlib.sha256(sdist.read_bytes()).hexdigest() == SHA256
    subprocess.run(["tar", "--no-same-owner", "-xzf", sdist, "-C", tmp_path], check=True)
    return tmp_path / f"{NAME}-{VERSION}"


@pytest.mark.real_agent
def test_opencode_mends_a_real_package_after_a_failed_check(package, tmp_path):
    source = package / SOURCE
    original = source.read_text()
    source.write_text(original.replace(RIGHT, BUG))

    with offline("opencode"), ModelServer() as model:
        opencode = real_agent("opencode", tmp_path / "opencode", model.url)
        agent = in_order(
            opencode.shell(f"sed -i 's/{BUG}/{HALF_FIX}/' {SOURCE}"),
            "It is fixed.",
            opencode.shell(f"sed -i 's/{HALF_FIX}/{RIGHT}/' {SOURCE}"),
            "Twelve and thirteen are fixed too.",
        )

        def script(request):
            if request.model == "reviewer":
                return "ALL_CLEAR"
            return "A title" if is_side_call(request) else agent(request)

        model.script = script
        with Service(tmp_path, model, environ=opencode.environ) as service:
            options = {**opencode.options, "checks": [CHECK], "protect": ["test_inflection.py"]}
            session = service.session(folder=package, **options)
            turn = session.run("ordinalize(11) gives '11st'. Mend it.")
            frames = session.frames("check_result", "autopilot_prompted", "autopilot_done")
            diff = service.get(f"{session.path}/diff")

    assert turn["outcome"] == "done", turn
    assert [(each["type"], each["data"].get("exit_code")) for each in frames] == [
        ("check_result", 1),
        ("check_result", 1),
        ("autopilot_prompted", None),
        ("check_result", 0),
        ("autopilot_done", None),
    ]
    fix_request = model.wait_for(lambda request: request.tools and "[Autopilot]" in request.prompt, 0)
    assert "12nd" in fix_request.prompt
    assert "It is fixed." in fix_request.text  # the same conversation, in a new process
    assert "455 passed" in frames[3]["data"]["output"]
    assert f"+    if number {RIGHT}:" in diff
    assert source.read_text() == original
