"""The workspace's share of one round in a large repository, beside `git status` there.

python -m tests.benchmarks.workspace_round [--files N] [--ignored N] [--rounds N]
"""

import argparse
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from threading import Event

from app.core.options import SessionOptions
from app.settings import Settings
from app.workspace.folder import Folder
from app.workspace.launch import Launch


def fill(root: Path, count: int) -> None:
    for number in range(count):
        file = root / f"package{number // 1000}" / f"module{number // 20 % 50}" / f"file{number}.py"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"value = {number}\n" * 50)


def git(root: Path, *arguments: str) -> None:
    settings = ["-c", "user.name=B", "-c", "user.email=b@example.com", "-c", "gc.auto=0"]
    subprocess.run(["git", *settings, *arguments], cwd=root, check=True, stdout=subprocess.DEVNULL)


def one_round(settings: Settings, options: SessionOptions, turn: int) -> None:
    """Both snapshots, a sandboxed agent that edits three files, and the diff."""
    folder = Folder(settings, "benchmark", options)
    folder.begin_run(turn, 1, Event())
    script = f"for n in 0 1 2; do echo 'turn = {turn}' >> package0/module0/file$n.py; done"
    with folder.spawn(Launch(["sh", "-c", script])) as tree:
        tree.wait()
    assert folder.end_run(turn, 1).run.patch.count(f"+turn = {turn}") == 3


def milliseconds(action: Callable[[], None]) -> float:
    start = time.perf_counter()
    action()
    return (time.perf_counter() - start) * 1000


def spread(times: list[float]) -> str:
    return f"{statistics.median(times):.0f} ms ({min(times):.0f} to {max(times):.0f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=50_000)
    parser.add_argument("--ignored", type=int, default=0, help="more files, in an ignored .venv")
    parser.add_argument("--rounds", type=int, default=20)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as base:
        root = Path(base, "repository")
        fill(root, given.files)
        fill(root / ".venv", given.ignored)
        (root / ".gitignore").write_text(".venv/\n")
        for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Start"]):
            git(root, *command)
        time.sleep(3)  # git and the snapshots both look twice at files that have only just been written
        git(root, "status")
        settings = Settings(home=Path(base, "service"))
        options = SessionOptions(str(root), "agent", "reviewer", protect=("package1/",))
        first = milliseconds(partial(one_round, settings, options, 1))
        ours, theirs = [], []
        for turn in range(2, given.rounds + 2):
            theirs.append(milliseconds(partial(git, root, "status")))
            ours.append(milliseconds(partial(one_round, settings, options, turn)))
    print(f"first round  {first:.0f} ms")
    print(f"round        {spread(ours)}; the last five {spread(ours[-5:])}")
    print(f"git status   {spread(theirs)}")
    print(f"target       {3 * statistics.median(theirs) + 100:.0f} ms")


if __name__ == "__main__":
    main()
