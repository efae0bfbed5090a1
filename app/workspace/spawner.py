"""Starts a session's programs: with its variables, in its sandbox, holding its locks."""

import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from threading import Event

from app.core.failures import Fault
from app.disk import disk_errors
from app.processes.life import Life
from app.processes.limits import Limits
from app.processes.locks import WorkspaceLock
from app.processes.tree import Command, ProcessTree
from app.processes.watchdog import limited
from app.sandbox.backends import confined
from app.workspace.confinement import policy_for
from app.workspace.environment import session_environment
from app.workspace.frozen_links import links_kept, put_links_back
from app.workspace.launch import Launch
from app.workspace.layout import Layout
from app.workspace.own_folders import own_folders


@contextmanager
def spawn(
    layout: Layout, lock: WorkspaceLock, launch: Launch, stop: Event, user: str, life: Life | None = None
) -> Iterator[ProcessTree]:
    with ExitStack() as running:
        with disk_errors(f"start {launch.argv[0]}"):
            tree = _start(layout, lock, launch, stop, user, life, running)
        with limited(tree, Limits(layout.settings, (layout.work, layout.settings.home))):
            yield tree


def _start(
    layout: Layout,
    lock: WorkspaceLock,
    launch: Launch,
    stop: Event,
    user: str,
    life: Life | None,
    running: ExitStack,
) -> ProcessTree:
    layout.create()
    command = _command(layout, launch)
    running.callback(lock.forget_bells)
    # The worker lets go of the locks once the tree has them, or freezing it would jam the workspace.
    with ExitStack() as starting:
        locks = [] if launch.role == "review" else starting.enter_context(lock.locks(stop))
        if locks:
            put_links_back(layout)
        if layout.sandboxed:
            folders = running.enter_context(own_folders(layout, user, set(command.env)))
            policy = policy_for(layout, launch, command, user, folders)
            if locks:
                running.enter_context(links_kept(layout, policy))
            command = running.enter_context(confined(layout.settings, command, policy))
        tree = ProcessTree(command, starting.enter_context(lock.bell()), locks, launch.pipe_input, life)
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
