"""Split goals: how much sooner they finish, and outside projects' own commits as subgoals."""

import os
import re
import shlex
import tempfile
import time
import tomllib
from pathlib import Path

from tests.benchmarks.history import Copy, Project
from tests.benchmarks.load import spread
from tests.benchmarks.real_commits import LIST_VARIABLE
from tests.benchmarks.real_work import REAL
from tests.benchmarks.systems import ours
from tests.support.families import commit_all, states
from tests.support.model_server import ModelServer
from tests.support.real_agents import is_side_call, real_agent
from tests.support.scripts import MET, Act
from tests.support.service import Service

SUBGOALS, AGENT_S, PARALLEL = 12, 10, 6
COMMITS = 5


def split_goal(postgres, repeats, subgoals=SUBGOALS, agent_s=AGENT_S):
    """One after another is taken two ways: at `parallel` 1, and as ordinary goals in one session."""

    def agent(run):
        name = re.match(r"Write (\S+)", run.prompt)[1]
        return Act(shell=f"sleep {agent_s}; seq 20 > {name}")

    def seconds(parallel, count=subgoals):
        session = service.session(folder=commit_all(service.folder({"README": "Hello\n"})), guards=["true"])
        intents, started = [f"Write part-{number} now." for number in range(count)], time.perf_counter()
        if parallel:
            bodies = [{"subgoals": [{"intent": each} for each in intents], "parallel": parallel}]
        else:
            bodies = [{"intent": each} for each in intents]
        for body in bodies:
            assert service.goal_at_rest(session.goal(**body), 900)["status"] == "satisfied"
        assert len(list(session.folder.glob("part-*"))) == count
        return time.perf_counter() - started

    with ours(postgres, **REAL) as service:
        service.script(agent=[agent])
        seconds(1, count=1)  # the worker's first turn loads its libraries
        together = [seconds(PARALLEL) for _ in range(repeats)]
        apart = {"at parallel 1": seconds(1), "as ordinary goals, one after another": seconds(None)}
    yield f"{subgoals} subgoals of {agent_s} s at parallel {PARALLEL}", f"{spread(together)} s"
    median = sorted(together)[len(together) // 2]
    for how, taken in apart.items():
        yield f"The same {how}, once", f"{taken:.1f} s, or {taken / median:.2f} times as long"


def commits_as_subgoals(_postgres, _repeats):
    """Each project's last five commits, which Claude Code applies on a scripted model."""
    if not (named := os.environ.get(LIST_VARIABLE)):
        yield "Commits as subgoals", f"skipped, as {LIST_VARIABLE} names no list of projects"
        return
    for name, table in tomllib.loads(Path(named).read_text()).items():
        with tempfile.TemporaryDirectory(prefix="autopilot-bench-") as root, ModelServer() as model:
            claude = real_agent("claude", Path(tempfile.mkdtemp(dir=root)), model.url)
            with Service(Path(root), model, environ=claude.environ) as service:
                yield name, _land_commits(service, claude, Copy(Project(**table), service.folder()))


def _land_commits(service, claude, copy):
    project, patches = copy.project, service.folder()
    last = copy.git("log", "-1", "--first-parent", "--format=%H", project.ref, "--", *project.code)
    commits = copy.git("rev-list", "--first-parent", "--reverse", f"-{COMMITS}", last).split()
    touched, subgoals = [], []
    for number, commit in enumerate(commits, 1):
        copy.git("diff", "--binary", f"--output={patches}/{number}.patch", f"{commit}~", commit)
        files = set(copy.git("diff", "--name-only", f"{commit}~", commit).splitlines())
        after = [earlier for earlier, theirs in enumerate(touched, 1) if theirs & files]
        subject = copy.git("log", "-1", "--format=%s", commit)
        subgoals.append({"intent": f"Change {number}: {subject}", "after": after})
        touched.append(files)
    copy.check_out(f"{commits[0]}~")

    def model(request):
        if request.model == "judge":
            return MET
        if request.model == "reviewer":
            changed = {path for files in touched for path in files if path.startswith(tuple(project.tests))}
            return "\n".join(["ALL_CLEAR", *(f"WAIVE {path}: The request changes it." for path in changed)])
        if is_side_call(request) or any(each.role == "tool" for each in request.messages):
            return "Done."
        number = re.search(r"Change (\d+): ", request.text)[1]
        return claude.shell(f"git apply {shlex.quote(f'{patches}/{number}.patch')}")

    service.model.script = model
    if project.setup != "true":  # for the subgoals' clones
        (copy.folder / ".autopilot.toml").write_text(f"setup = '''{project.setup} '''\n")
    options = claude.options | {"allow": [str(patches), *project.allow]}
    options["env"] = options["env"] | project.env
    session, started = service.session(folder=copy.folder, checks=[project.test], **options), time.monotonic()
    goal = service.goal_at_rest(session.goal("Bring the project up to date.", subgoals=subgoals), 1800)
    seconds = time.monotonic() - started
    (copy.folder / ".autopilot.toml").unlink(missing_ok=True)
    copy.git("add", "--all")
    differing = copy.git("diff", "--cached", "--name-only", last).split()
    return (
        f"{commits[0][:7]} to {last[:7]}, after {[each['after'] for each in subgoals]}: {goal['status']}"
        f"{f' ({goal["paused_reason"]})' if goal['paused_reason'] else ''} in {seconds:.0f} s, "
        f"{states(goal).count('landed')} of {COMMITS} landed in "
        f"{sum(each['turns_taken'] for each in goal['subgoals'])} turns; "
        f"{len(differing)} files differ from the last commit; "
        f"in a bare shell the suite exits with {copy.shell(project.test).returncode}"
    )
