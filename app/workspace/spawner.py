"""Starts a session's programs: with its variables, in its sandbox, holding its locks."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from threading import Event

from app.core.failures import Fault
from app.workspace.disk import disk_errors
from app.workspace.environment import session_environment
from app.workspace.gate import Gate
from app.workspace.git_guards import git_folders, hook_folders, settings_without_credentials
from app.workspace.launch import Launch
from app.workspace.layout import Layout
from app.workspace.mounts import Access, Mounts
from app.workspace.placeholders import held_in_place, link_restored
from app.workspace.policy import mounts_for
from app.workspace.sandbox import confined, sandbox_problem
from app.workspace.tree import Command, ProcessTree


@contextmanager
def spawn(layout: Layout, gate: Gate, launch: Launch, stop: Event, user: str) -> Iterator[ProcessTree]:
    with ExitStack() as running:
        with disk_errors(f"start {launch.argv[0]}"):
            tree = _start(layout, gate, launch, stop, user, running)
        yield tree


def _start(
    layout: Layout, gate: Gate, launch: Launch, stop: Event, user: str, running: ExitStack
) -> ProcessTree:
    layout.create()
    command = _command(layout, launch)
    running.callback(gate.forget_bells)
    # The worker lets go of the locks once the tree has them, or freezing it would jam the workspace.
    with ExitStack() as starting:
        locks = [] if launch.role == "review" else starting.enter_context(gate.locks(stop))
        if layout.sandboxed:
            if problem := sandbox_problem(layout.settings):
                raise Fault(problem)
            mounts = mounts_for(layout, launch, command.env, Path(command.argv[0]), user)
            repositories = git_folders(layout)
            locks += _freeze([*repositories, *hook_folders(layout.work), *launch.frozen], mounts, running)
            for file, copy in settings_without_credentials(layout, repositories):
                mounts.substitute(file, copy)
            command = starting.enter_context(confined(command, mounts))
        tree = ProcessTree(command, starting.enter_context(gate.bell()), locks, launch.pipe_input)
        running.callback(tree.close)
    return tree


def _command(layout: Layout, launch: Launch) -> Command:
    env = session_environment(layout) | dict(launch.env)
    cwd = layout.review_dir if launch.role == "review" else layout.work
    if any("\0" in each for each in (*launch.argv, *env, *env.values())):
        raise Fault("A command or a variable holds a NUL character. Remove it.")
    if not all(name and "=" not in name for name in env):
        raise Fault("A variable's name is empty or holds '='. Rename it.")
    name, *arguments = launch.argv
    search = os.pathsep.join(str(cwd / each) for each in env["PATH"].split(os.pathsep))
    program = shutil.which(str(cwd / name) if os.sep in name else name, path=search)
    if program is None:
        raise Fault(f"Cannot find the program {name!r}. Install it, or put its folder on PATH.")
    return Command([program, *arguments], env | {"PWD": str(cwd)}, cwd)


def _freeze(paths: Sequence[Path], mounts: Mounts, running: ExitStack) -> list[int]:
    held = []
    for given in paths:
        path = given.parent.resolve() / given.name
        if path.is_symlink() and mounts.access(path.parent) is Access.WRITE:
            running.enter_context(link_restored(path))
        path = Path(os.path.realpath(path))
        if mounts.access(path) is Access.WRITE and (path.exists() or _can_create(path)):
            held.append(running.enter_context(held_in_place(path)))
            mounts.pin(path)
    return held


def _can_create(path: Path) -> bool:
    """Where the service cannot, the agent cannot either, short of changing a folder that it owns."""
    nearest = next(parent for parent in path.parents if parent.exists())
    return os.access(nearest, os.W_OK) or nearest.stat().st_uid == os.geteuid()
