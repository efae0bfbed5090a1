"""The examples in docs/api.md, taken from the page and run as they stand."""

import re
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.conftest import OTHER_ORIGIN
from tests.support import browser as fixtures
from tests.support.scripts import Act
from tests.support.service import TOKEN
from tests.support.waiting import eventually

browser, tab = fixtures.browser, fixtures.tab

PAGE = Path(__file__).parents[2] / "docs" / "api.md"


def example(language):
    (code,) = re.findall(rf"^```{language}\n(.*?)^```", PAGE.read_text(), re.MULTILINE | re.DOTALL)
    return code


def output_of(service, *command, folder=None):
    environ = service.environ | {"AUTOPILOT_URL": service.url, "no_proxy": "127.0.0.1"}
    done = subprocess.run(command, cwd=folder, env=environ, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def other_origin(tmp_path):
    (site := tmp_path / "site").mkdir()
    (site / "index.html").write_text(f'<link rel="icon" href="data:,"><script>{example("js")}</script>')
    address = ("127.0.0.1", urlsplit(OTHER_ORIGIN).port)
    with ThreadingHTTPServer(address, partial(SimpleHTTPRequestHandler, directory=site)) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield OTHER_ORIGIN
        server.shutdown()


def test_the_curl_example_runs_a_turn_and_prints_its_outcome_and_diff(service):
    service.script(agent=[Act(shell="echo Hello > README.md")])
    printed = output_of(service, "bash", "-eo", "pipefail", "-c", example("sh"), folder=service.folder())
    assert printed.startswith("done\ndiff --git a/README.md")
    assert "+Hello" in printed


def test_the_python_listener_prints_the_agents_text_and_the_outcome(service):
    service.script(agent=[Act(say="Hello from the agent.")])
    session = service.session()
    session.send()
    printed = output_of(service, sys.executable, "-c", example("python"), session.id)
    assert printed == "Hello from the agent.\ndone\n"


def test_the_browser_listener_gets_every_frame_on_a_page_of_an_allowed_origin(service, other_origin, tab):
    session = service.session()
    tab.page.goto(other_origin)
    tab.page.evaluate(
        "(given) => { window.seen = []; listen(...given, (frame) => seen.push(frame)) }",
        [service.url, TOKEN, session.id],
    )
    session.run()
    eventually(lambda: tab.page.evaluate("seen.at(-1)?.type") == "turn_finished")
    assert tab.page.evaluate("seen") == session.frames()
    tab.page.close()
