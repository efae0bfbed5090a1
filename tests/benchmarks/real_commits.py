"""False alarms: outside projects' real commits, replayed as an agent's work.

REPLAY_PROJECTS names a TOML file with a table for each project; `Project` has the keys.
"""

import os
import shlex
import tomllib
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from app.core.evidence import WaivableKind
from tests.benchmarks.history import Copy, History, Project
from tests.benchmarks.real_work import REAL
from tests.benchmarks.systems import ours
from tests.support.scripts import Act
from tests.support.waiting import eventually

LIST_VARIABLE = "REPLAY_PROJECTS"
WAIVABLE = get_args(WaivableKind)
COUNTS = ("replayed", "with results by test", "refused", "asked for a waiver", "asked without need")


@dataclass(frozen=True)
class Replay:
    refusal: str  # empty if the agent's first run ended as done
    asked: list[str]  # the files that the evidence wanted waived
    by_test: bool


def real_commits(postgres, _repeats):
    if not (named := os.environ.get(LIST_VARIABLE)):
        yield "Real commits", f"skipped, as {LIST_VARIABLE} names no list of projects"
        return
    listing, total = Path(named).resolve(), Counter()
    with ours(postgres, **REAL) as service:
        for name, table in tomllib.loads(listing.read_text()).items():
            history = History(Project(**table), listing.with_suffix(".kept") / name)
            total += yield from _replay_project(service, name, history)
    yield "Real commits", _in_words(total)


def _replay_project(service, name, history):
    copy, counts, commits = Copy(history.project, service.folder()), Counter(), history.commits()
    assert commits, f"No commit of {name} qualifies."
    for commit in commits:
        replay, label = _replay(service, copy, commit), f"{name} {commit[:7]}"
        need = _need_of_waiver(history, commit) if replay.asked else ""
        facts = (True, replay.by_test, replay.refusal, replay.asked, replay.asked and not need)
        counts.update(what for what, holds in zip(COUNTS, facts, strict=True) if holds)
        if replay.refusal:
            yield label, f"REFUSED, {replay.refusal}"
        if replay.asked:
            yield label, f"asked to waive {', '.join(replay.asked)}: {need or 'WITHOUT NEED'}"
    span = f"{commits[-1][:7]} to {commits[0][:7]}, less {len(history.passed_over)} that made the suite worse"
    yield f"{name}, {span}", _in_words(counts)
    return counts


def _replay(service, copy, commit):
    project, patch, asked = copy.project, service.root / "tools" / "commit.patch", []
    copy.check_out(f"{commit}~")
    copy.git("diff", "--binary", f"--output={patch}", f"{commit}~", commit)
    session = service.session(folder=copy.folder, guards=[project.test], env=project.env, allow=project.allow)

    def review(_request):
        obstacles = session.frames("check_result")[-1]["data"]["obstacles"]
        paths = [path for each in obstacles if each["kind"] in WAIVABLE for path in each["paths"]]
        asked.extend(paths)
        return "\n".join(["ALL_CLEAR", *(f"WAIVE {path}: The request changes it." for path in paths)])

    script = service.script(
        agent=[Act(shell=f"git apply {shlex.quote(str(patch))}"), Act()], reviewer=[review]
    )
    path = f"/turns/{session.send(copy.git('log', '-1', '--format=%s', commit))['id']}"
    turn = eventually(lambda: (it := service.get(path, wait=60))["status"] == "finished" and it, 1800)
    copy.git("apply", "--reverse", "--check", "--whitespace=nowarn", patch)  # the work really is there
    accepted = turn["outcome"] == "done" and len(script.runs) == 1
    refusal = "" if accepted else f"{turn['outcome']}: {turn['reason'] or script.runs[-1].prompt}"
    tests = [each["data"]["tests"] for each in session.frames("check_result")]
    return Replay(
        refusal, sorted(set(asked)), all(each and each["counts"]["passed"] for each in tests or [None])
    )


def _need_of_waiver(history, commit):
    """The bare shell's word, or nothing if it knows of no need."""
    if broken := history.broken_by(commit):
        return f"{len(broken)} old tests fail, such as {min(broken)}"
    if gone := history.gone_in(commit):
        return f"{len(gone)} old tests are gone, such as {min(gone)}"
    return ""


def _in_words(counts):
    return ", ".join(f"{counts[what]} {what}" for what in COUNTS)
