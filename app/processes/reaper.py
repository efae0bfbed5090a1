"""The parent of a process tree: it holds the tree's locks, and outlives every process in it.

It ends the tree when the first process exits, when the worker's end of the lifeline closes, or when a
successor rings the bell. It writes down until when the tree was alive: see `life`. It runs as a script,
with few imports, because every run waits for it to start.
"""

import ctypes
import marshal
import os
import select
import signal
import sys
import time

PR_SET_CHILD_SUBREAPER = 36
PR_SET_NO_NEW_PRIVS = 38
LANDLOCK_CREATE_RULESET = 444
LANDLOCK_RESTRICT_SELF = 446
LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET = 1
MARK = "PROCESS_TREE_REAPER"


class Signs:
    """Signs of life. The time never goes back, whatever the clock does."""

    def __init__(self, file: str | None, every_s: float | None) -> None:
        self._file, self._last_ns = file, 0
        self.every_ms = every_s and every_s * 1000

    def give(self, ended: bool = False, durable: bool = False) -> None:
        if self._file is None:
            return
        self._last_ns = max(self._last_ns, time.time_ns())
        try:
            with open(os.open(self._file, os.O_WRONLY | os.O_CREAT, 0o600), "wb", buffering=0) as file:
                file.write(b"%020d %d" % (self._last_ns, ended))
                if durable:
                    os.fsync(file)
        except OSError:  # a full disk must not end the watch
            return


def main(lifeline: int, length: int) -> int:
    orders = b""
    while len(orders) < length and (more := os.read(lifeline, length - len(orders))):
        orders += more
    argv, env, bell, held, sandboxed, (life, every_s, if_orphaned, its_env), help_with = marshal.loads(orders)
    signs = Signs(life, every_s)
    for descriptor in (lifeline, bell, *held):
        os.set_inheritable(descriptor, False)
    if sys.platform == "linux":
        # Orphans are handed to this process, so neither setsid nor a double fork gets away.
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    else:
        env[MARK] = str(os.getpid())
    if sandboxed and not os.stat(argv[0]).st_mode & 0o4000:
        hide_abstract_sockets()
    signals = signal_pipe()
    first = start(argv, env)
    try:
        helper = start_helper(*help_with) if help_with else None
        nowhere = os.open(os.devnull, os.O_RDWR)
        for descriptor in range(3):
            os.dup2(nowhere, descriptor)
        signs.give()
        return watch(first, helper, signals, (lifeline, bell), signs)
    finally:
        if sys.platform == "linux":
            kill_adopted()
        else:
            kill_marked()
        signs.give(ended=True)
        if if_orphaned and is_orphaned(lifeline):
            os.chdir("/")
            os.waitpid(os.posix_spawn(if_orphaned[0], if_orphaned, its_env), 0)


def is_orphaned(lifeline: int) -> bool:
    """A worker that ends the tree says so before it closes the lifeline."""
    os.set_blocking(lifeline, False)
    try:
        return not os.read(lifeline, 1)
    except BlockingIOError:
        return False


def start(argv: list[str], env: dict[str, str]) -> int:
    """In a session of its own. Pythons built for an old C library, as conda's are, cannot spawn into one."""
    started, starting = os.pipe()
    if first := os.fork():
        os.close(starting)
        os.read(started, 1)  # until then it shares our process group, which must never be killed
        os.close(started)
        return first
    try:
        os.setsid()
        die_first_for_memory()
        for number in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        os.execve(argv[0], argv, env)
    except OSError as error:
        print(f"Cannot start {argv[0]}: {error.strerror}", file=sys.stderr, flush=True)
    finally:
        os._exit(126)


def start_helper(title: str, source: str, arguments: list[object]) -> int:
    if helper := os.fork():
        os.setpgid(helper, helper)  # our own group must never be killed
        return helper
    try:
        exec(source, names := {})  # type: ignore[var-annotated]
        names["main"](*arguments)
        os._exit(0)
    except Exception as error:
        print(f"{title} cannot start: {error}", file=sys.stderr, flush=True)
    finally:
        os._exit(1)


def die_first_for_memory() -> None:
    """If the machine runs out, Linux then ends the largest of the runs' processes, and none of the user's."""
    try:
        with open("/proc/self/oom_score_adj", "wb", buffering=0) as score:
            score.write(b"1000")
    except OSError:
        return


def signal_pipe() -> int:
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    return reader


def watch(first: int, helper: int | None, signals: int, alarms: tuple[int, int], signs: Signs) -> int:
    """The first process's exit code, in the shell's convention."""
    events = select.poll()
    for descriptor in (signals, *alarms):
        events.register(descriptor, select.POLLIN)
    while True:
        ready = {descriptor for descriptor, _ in events.poll(signs.every_ms)}
        signs.give(durable=not ready)
        if not ready:
            continue
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == first:
                code = os.waitstatus_to_exitcode(ended[1])
                return code if code >= 0 else 128 - code
            if ended[0] == helper and ended[1]:
                return 1
        if ready != {signals} or set(os.read(signals, 4096)) != {signal.SIGCHLD}:
            return 128 + signal.SIGKILL


def kill_adopted() -> None:
    """Kill a generation at a time. A child's pid cannot be recycled until it is reaped here."""
    while True:
        try:
            os.waitpid(-1, os.WNOHANG)
        except ChildProcessError:
            return
        generation = children()
        for pid in generation:
            try:
                os.kill(pid, signal.SIGKILL)
                os.killpg(os.getpgid(pid), signal.SIGKILL)
            except OSError:
                continue
        for pid in generation:
            os.waitpid(pid, 0)


def children() -> list[int]:
    found = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        try:
            with open(f"/proc/{name}/stat", "rb") as stat:
                if int(stat.read().rpartition(b")")[2].split()[1]) == os.getpid():
                    found.append(int(name))
        except (OSError, IndexError):
            continue
    return found


def kill_marked() -> None:
    """Without a subreaper, orphans are known by a variable that they inherited."""
    import psutil

    me = psutil.Process()
    while True:
        marked = [each for each in psutil.process_iter() if mark_of(each.pid) == str(me.pid)]
        doomed = {*me.children(recursive=True), *marked}
        if not doomed:
            return
        for process in doomed:
            try:
                process.kill()
            except psutil.Error:
                continue
        psutil.wait_procs(doomed, timeout=1)


def mark_of(pid: int) -> str | None:
    import psutil

    try:
        return psutil.Process(pid).environ().get(MARK)
    except (psutil.Error, OSError):
        return None


def hide_abstract_sockets() -> None:
    """These belong to the network, so where that is open no mount can hide them. Needs Linux 6.12."""
    libc = ctypes.CDLL(None)
    rules = (ctypes.c_uint64 * 3)(0, 0, LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET)
    ruleset = libc.syscall(LANDLOCK_CREATE_RULESET, rules, ctypes.c_size_t(ctypes.sizeof(rules)), 0)
    if ruleset >= 0:
        libc.prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
        libc.syscall(LANDLOCK_RESTRICT_SELF, ruleset, 0)
        os.close(ruleset)


if __name__ == "__main__":
    os._exit(main(*map(int, sys.argv[1:])))
