import subprocess
import sys
from pathlib import Path

from tests.support.scripts import Act
from tests.support.service import TOKEN


def test_schemathesis_finds_no_server_error_and_no_reply_off_the_schema(either_service, tmp_path):
    service = either_service
    service.script(agent=[Act(plan="The plan.")])
    session = service.session(plan_approval="human")
    goal = session.pursue()
    # Real ids, so that requests get past the look-up. Each is the service's own.
    ids = {"sessions": session.id, "turns": session.turns()[0]["id"], "goals": goal["id"]}
    config = (
        f'[parameters]\n"body.workspace" = "{service.folder()}"\n[[operations]]\ninclude-method = "DELETE"\n'
    )
    config += f'parameters = {{ id = "{service.session().id}" }}\n'
    for kind, known in ids.items():
        config += f'[[operations]]\ninclude-path-regex = "^/v1/{kind}/"\nexclude-method = "DELETE"\n'
        config += f'parameters = {{ id = "{known}", "query.wait" = 0 }}\n'
    (tmp_path / "schemathesis.toml").write_text(config)

    options = "--checks not_a_server_error,response_schema_conformance --phases fuzzing -n 12 --seed 1"
    command = [
        Path(sys.executable).with_name("schemathesis"),
        "run",
        f"{service.url}/openapi.json",
        *options.split(),
    ]
    done = subprocess.run(
        [*command, "-H", f"Authorization: Bearer {TOKEN}"],
        cwd=tmp_path,
        env=service.environ,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "request_failed" not in service.log()
