"""The store that sessions share, and what it does with awkward files."""

import ctypes
import os
import random
import subprocess
from contextlib import contextmanager, suppress
from threading import Event

import pytest

from app.core.evidence import UnkeptPath
from app.core.failures import Conflict, Fault
from app.workspace.snapshots import contents, scan
from app.workspace.snapshots.collector import collect, store_size
from tests.integration.workspace.project import until, write

MEGABYTE = 2**20


def noise(path, size):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content := random.Random(path.name).randbytes(size))
    return content


def first_snapshot(project, **options):
    project.folder.prepare(Event())
    return project.folder.begin_turn(1, Event(), **options)


def settle(root):
    """A file that was written within the clock's last tick is always read again."""
    (marker := root.parent / "marker").touch()
    later = marker.stat().st_ctime_ns + 50 * 10**6
    until(lambda: marker.touch() or marker.stat().st_ctime_ns > later)


def test_sessions_in_different_folders_share_one_copy(plain, home):
    for name in ("one", "two", "three"):
        noise(home / name / "model.bin", 2 * MEGABYTE)
        first_snapshot(plain.using(name, workspace=str(home / name)))
    assert 2 * MEGABYTE < store_size(plain.settings.home) < 2.4 * MEGABYTE


def test_a_second_session_reads_only_what_has_changed(plain, monkeypatch):
    settle(plain.root)
    first_snapshot(plain)
    plain.user("echo mine >> calc.py")
    read, read_file = [], scan.read_file
    monkeypatch.setattr(scan, "read_file", lambda path, *rest: read.append(path) or read_file(path, *rest))
    first_snapshot(plain.using("s2"))
    assert read == [f"{plain.root}/calc.py"]


def test_a_sessions_diff_holds_nothing_of_another_in_the_same_folder(plain):
    plain.user("echo hush > .env")
    other = plain.using("s2")
    plain.run("echo first > one")
    other.run("echo second > two; cp .env copy")
    plain.run("echo third > three", turn=2)
    assert not any(word in plain.folder.diff(None) for word in (b"second", b"hush", b"copy"))
    assert not any(word in other.folder.diff(None) for word in (b"first", b"third", b"hush"))


def test_a_diff_does_not_betray_another_folders_secret(plain, home):
    write(home / "other", {".env": "guess\n"})
    first_snapshot(plain.using("s2", workspace=str(home / "other")))
    plain.run("echo guess > mine")
    assert b"+guess" in plain.folder.diff(1)


def test_a_small_change_to_a_large_file_adds_little(plain):
    noise(plain.root / "build/data", 4 * MEGABYTE)
    first_snapshot(plain)
    before = store_size(plain.settings.home)
    plain.run("echo changed | dd of=build/data conv=notrunc")
    assert store_size(plain.settings.home) - before < MEGABYTE / 2


def test_a_rollback_works_after_all_that_no_session_needs_is_freed(plain):
    content = noise(plain.root / "build/data", MEGABYTE)
    plain.run("rm -r build")
    collect(plain.settings.home)
    plain.folder.rollback(1, 2)
    assert (plain.root / "build/data").read_bytes() == content


def test_a_long_first_snapshot_tells_its_progress(plain, monkeypatch):
    monkeypatch.setattr(scan, "_PROGRESS_EVERY_S", 0)
    noise(plain.root / "large", MEGABYTE)
    told = []
    first_snapshot(plain, on_progress=lambda *progress: told.append(progress))
    assert told == sorted(told)
    assert told[0][0] < told[-1][0] == told[-1][1] >= MEGABYTE


@pytest.fixture
def cramped(plain):
    noise(plain.root / "build/data", 2 * MEGABYTE)
    noise(plain.root / "video", 2 * MEGABYTE)
    return plain.with_settings(snapshot_room=MEGABYTE)


def test_what_is_above_the_room_is_read_only(cramped):
    assert first_snapshot(cramped) == (
        UnkeptPath("build/", "large", True),
        UnkeptPath("video", "large", True),
    )
    assert cramped.run("rm -rf build video || true; echo > video || true; touch other").run.files == (
        "other",
    )


def test_allow_opens_what_is_above_the_room(cramped):
    opened = cramped.using(allow=(str(cramped.root / "build"),))
    assert UnkeptPath("build/", "large", read_only=False) in first_snapshot(opened)
    assert opened.run("rm build/data").run.files == ("build/data",)


def test_without_the_sandbox_what_is_above_the_room_is_named_as_writable(cramped):
    assert [each.read_only for each in first_snapshot(cramped.using(sandbox=False))] == [False, False]


def test_a_tracked_file_is_kept_at_any_size(project):
    content = noise(project.root / "video", 2 * MEGABYTE)
    project.user("git add video")
    small = project.with_settings(snapshot_room=MEGABYTE)
    small.run("rm video")
    small.folder.rollback(1, 2)
    assert (project.root / "video").read_bytes() == content


SPARSE = "echo head > disk; truncate -s 200G disk; echo tail >> disk"


def test_a_users_huge_sparse_file_is_read_only(plain):
    plain.user(SPARSE)
    assert first_snapshot(plain) == (UnkeptPath("disk", "large", read_only=True),)


def test_a_huge_sparse_file_comes_back_sparse(plain):
    plain.run(SPARSE)
    plain.folder.rollback(1, 2)
    assert b"disk" in plain.folder.diff(2)
    plain.folder.rollback(2, 3)
    status = (plain.root / "disk").stat()
    assert (status.st_size, plain.user("head -n1 disk; tail -c5 disk")) == (200 * 2**30 + 5, "head\ntail")
    assert status.st_blocks * 512 < MEGABYTE


@contextmanager
def bound_by_permissions():
    """Root reads any file, unless this thread sets its capabilities aside."""
    libc, header, sets = ctypes.CDLL(None), (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
    libc.capget(header, sets)
    effective, sets[0] = sets[0], 0
    libc.capset(header, sets)
    try:
        yield
    finally:
        sets[0] = effective
        libc.capset(header, sets)


def test_an_unreadable_file_is_named_and_cannot_be_deleted(plain):
    plain.user("echo mine > closed; chmod 0 closed")
    with bound_by_permissions():
        assert first_snapshot(plain) == (UnkeptPath("closed", "unreadable", read_only=True),)
        plain.agent("rm -f closed")
    assert (plain.root / "closed").exists()


@pytest.fixture
def rewritten(plain, monkeypatch):
    """Has the file `log` rewritten in the middle of each of its first reads."""

    def rewrite(times):
        versions, pread = iter(range(1, times + 1)), os.pread

        def interrupted(descriptor, size, offset):
            if offset == contents.CHUNK and (version := next(versions, None)):
                (plain.root / "log").write_bytes(bytes([version]) * (2 * contents.CHUNK + version))
            return pread(descriptor, size, offset)

        (plain.root / "log").write_bytes(b"x" * 2 * contents.CHUNK)
        monkeypatch.setattr(os, "pread", interrupted)
        return plain

    return rewrite


def test_a_file_that_changes_while_it_is_read_is_kept_in_one_version(rewritten):
    project = rewritten(times=1)
    project.run("rm log")
    project.folder.rollback(1, 2)
    assert set((project.root / "log").read_bytes()) == {1}


def test_a_file_that_never_holds_still_is_read_only(rewritten):
    assert first_snapshot(rewritten(times=100)) == (UnkeptPath("log", "changing", read_only=True),)


@contextmanager
def small_disk(folder):
    folder.mkdir(exist_ok=True)
    mounted = subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m", "test", folder], capture_output=True)
    if mounted.returncode:
        pytest.skip("mounting a small disk is not permitted here")
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


@contextmanager
def full(folder):
    with suppress(OSError):
        (folder / "filler").write_bytes(bytes(5 * MEGABYTE))
    yield
    (folder / "filler").unlink()


def test_no_program_starts_if_the_snapshot_does_not_fit(plain):
    noise(plain.root / "video", 5 * MEGABYTE)
    with small_disk(plain.settings.home), pytest.raises(Fault, match=r"Cannot keep .* disk is full"):
        plain.run("rm video")
    assert (plain.root / "video").exists()


def test_a_rollback_that_cannot_keep_what_it_displaces_writes_nothing(plain):
    with small_disk(plain.settings.home):
        plain.run("echo 1 > made")
        with full(plain.settings.home), pytest.raises(Conflict, match="Nothing was rolled back"):
            plain.folder.rollback(1, 2)
        assert plain.folder.rollback(1, 2).changes.files == ("made",)


def test_a_rollback_onto_a_full_disk_names_the_file_and_can_be_repeated(plain):
    with small_disk(plain.root):
        content = noise(plain.root / "data", MEGABYTE)
        plain.run("echo short > data")
        with full(plain.root):
            assert plain.folder.rollback(1, 2).unwritten == ("data (No space left on device)",)
        assert plain.user("cat data; ls -A").split() == ["short", "data"]
        plain.folder.rollback(1, 3)
        assert (plain.root / "data").read_bytes() == content
