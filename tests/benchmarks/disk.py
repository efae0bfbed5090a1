"""What sessions and their snapshots take on disk, with a real agent process and sandbox."""

import random
import subprocess
from functools import partial

from app.workspace.snapshots.collector import collect
from tests.benchmarks.real_work import REAL, git
from tests.benchmarks.systems import ours
from tests.support.scripts import NOT_YET, Act
from tests.support.waiting import eventually

MEGABYTE = 10**6


def repository(service):
    """200 MB in 2,000 files of random hexadecimal lines, which compress to about half."""
    noise = random.Random(0)
    root = service.folder(
        {f"p{n // 50}/f{n}.txt": noise.randbytes(49_200).hex("\n", 30) + "\n" for n in range(2000)}
    )
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Start"]):
        git(root, "-c", "core.compression=0", *command)
    return root


def used(service):
    """The snapshot store and all the sessions' folders, in blocks on disk."""
    du = ["du", "-cskx", "snapshots", "sessions"]
    return int(subprocess.check_output(du, cwd=service.home.path).split()[-2]) * 1024 / MEGABYTE


def sessions_disk(postgres, _repeats):
    with ours(postgres, **REAL) as service:
        root, sizes = repository(service), []
        for number in range(50):
            service.script(agent=[Act(shell=f"echo line >> p0/f{number}.txt")])
            (session := service.session(folder=root)).send()
            ended = eventually(partial(session.frames, "turn_finished"), timeout=600)
            assert ended[0]["data"]["files_changed"] == 1
            sizes.append(used(service))
    yield (
        "Fifty one-line sessions on 200 MB",
        f"{sizes[-1]:.1f} MB, against {sizes[0]:.1f} MB for one: {sizes[-1] / sizes[0]:.2f} times",
    )


def goal_disk(postgres, _repeats):
    with ours(postgres, **REAL) as service:
        sizes = []

        def act(_request):
            sizes.append(used(service))
            return Act(shell=f"head -c 5000 /dev/urandom | od -An -tx8 > p{len(sizes) % 40}/new-{len(sizes)}")

        service.script(agent=[act], judge=[NOT_YET])
        session = service.session(folder=(root := repository(service)), checks=["true"])
        assert service.goal_at_rest(session.goal(turn_budget=300), timeout=1800)["turns_used"] == 300
        written = sum(file.stat().st_size for file in root.glob("*/new-*")) / MEGABYTE
        sizes.append(used(service))
        collect(service.home.path)
        pruned = used(service) - sizes[0]
    thirds = ", ".join(f"{sizes[start + 100] - sizes[start]:.1f}" for start in (0, 100, 200))
    yield f"A goal of 300 turns that writes {written:.1f} MB there", f"grows by {thirds} MB a hundred turns"
    yield "Its growth once unneeded content is freed", f"{pruned:.1f} MB"
