"""A real change of about 1 MB, read by a scripted reviewer that has a context of its own."""

import re
import subprocess
import sys
from collections import Counter

from scripts.bootstrap import find_uv
from tests.benchmarks.real_work import REAL
from tests.benchmarks.systems import ours
from tests.support.reviewers import Limited
from tests.support.scripts import Act

RELEASES = {"old": "pytest==6.2.5", "new": "pytest==8.4.2"}
CONTEXTS = (8000, 200_000)
PLANTED = "planted_fault = True"
OBJECTION = "Take the planted fault out."
LONGEST_WHOLE_LINE = 190  # a longer one may be cut between two parts


def large_review(_postgres, _repeats):
    with ours(None, **REAL) as service:
        tools = service.root / "tools"
        for name, release in RELEASES.items():
            install = ["pip", "install", "-q", "--no-deps", "--target", tools / name, release]
            subprocess.run([find_uv(), *install, "--python", sys.executable], check=True)
        for context in CONTEXTS:
            yield f"1 MB reviewed with {context:,} tokens", _review(service, tools, context)
            yield "  with an objection in one part", _object(service, tools, context)


def _session_with_the_old(service, tools):
    subprocess.run(["cp", "-r", tools / "old/_pytest", folder := service.folder()], check=True)
    return service.session(folder=folder)


def _upgrade(tools):
    return f"rm -r _pytest && cp -r {tools}/new/_pytest ."


def _review(service, tools, context):
    script = service.script(agent=[Act(shell=_upgrade(tools))], reviewer=[reviewer := Limited(context)])
    session = _session_with_the_old(service, tools)
    turn, diff = session.run(), service.get(f"{session.path}/diff")
    unread = _added_lines(diff).keys() - _added_lines("\n".join(reviewer.read)).keys()
    sent, size = sum(len((each.system + each.text).encode()) for each in script.reviews), len(diff.encode())
    return (
        f"{turn['outcome']}; {size:,} bytes of diff; {len(script.reviews)} requests, "
        f"{sent / size:.2f} times the diff; {len(unread)} added lines unread"
    )


def _object(service, tools, context):
    def reply(text):
        return f"PROMPT\n{OBJECTION}" if f"+{PLANTED}" in text and len(script.runs) == 1 else "ALL_CLEAR"

    plant = Act(shell=f"{_upgrade(tools)} && echo '{PLANTED}' >> _pytest/nodes.py")
    script = service.script(agent=[plant, Act(shell=_upgrade(tools))], reviewer=[Limited(context, reply)])
    turn = _session_with_the_old(service, tools).run()
    heard = any(OBJECTION in run.prompt for run in script.runs)
    return f"{turn['outcome']} in round {turn['rounds']}; the agent {'heard' if heard else 'MISSED'} it"


def _added_lines(text):
    return Counter(re.findall(rf"^\+(?!\+\+ )(.{{1,{LONGEST_WHOLE_LINE}}})$", text, re.MULTILINE))
