"""The input of `git fast-import`, which stores bytes as they are: no filter or attribute applies."""

import os
import stat
from collections.abc import Iterator


def git_can_hold(path: str, mode: int) -> bool:
    parts = path.lower().split("/")
    return ".git" not in parts and (stat.S_ISREG(mode) or (stat.S_ISLNK(mode) and ".gitmodules" not in parts))


def git_mode(mode: int) -> int:
    return stat.S_IFLNK if stat.S_ISLNK(mode) else 0o100755 if mode & stat.S_IXUSR else 0o100644


def commit(ref: str) -> Iterator[bytes]:
    yield f"commit {ref}\ncommitter Autopilot <autopilot@localhost> now\n".encode()
    yield from _data(b"")


def write(path: str, mode: int, content: bytes) -> Iterator[bytes]:
    yield b"M %o inline %s\n" % (git_mode(mode), quoted(path))
    yield from _data(content)


def _data(content: bytes) -> tuple[bytes, ...]:
    return b"data %d\n" % len(content), content, b"\n"


def quoted(path: str) -> bytes:
    return b'"%s"' % os.fsencode(path).replace(b"\\", b"\\\\").replace(b'"', b'\\"').replace(b"\n", b"\\n")
