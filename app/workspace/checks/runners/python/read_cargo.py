"""Reads `cargo test` from its text, which is all that stable Rust offers."""

from __future__ import annotations

import os
import re
import selectors
import subprocess
from collections.abc import Iterator

from .cargo_suites import HEADER, Suite, Suites
from .journal import Journal
from .stand_in import MAX_LINE, answer, exit_code, run_unread, show, text_of, upwards

_COLOUR = re.compile(r"\x1b\[[0-9;]*m|\x1b\(B")
_STATUS = re.compile(r"(?=.{12} ) *[A-Z][a-z-]+ \S")  # such as "   Compiling calc"
_BLAMED = re.compile(r"^error.*\n *--> (.+?):\d+", re.MULTILINE)
_RUN_NO_TESTS = {"--no-run", "--list", "--help", "-h", "-Z", "-Zunstable-options"}
_QUIET = ("-q", "--quiet")
_DOTS = {"passed": ".", "skipped": "i"}
_DOTS_IN_A_ROW = 87


def main(argv: list[str]) -> int:
    split = argv.index("--") if "--" in argv else len(argv)
    own, harness = argv[1:split], " ".join(argv[split + 1 :])
    takes_value = ("--color", "--config")
    words = [each for before, each in zip(argv, own, strict=False) if before not in takes_value]
    subcommand = next((each for each in words if each[:1] not in "-+"), "")
    if subcommand not in ("test", "t") or _RUN_NO_TESTS.intersection(argv):
        run_unread(argv)
    toolchain = [each for each in own[:1] if each.startswith("+")]
    journal = Journal("cargo", "".join(answer(argv[0], *toolchain, "-V").split()[1:2]), selects=False)
    # Quiet output names no test, so cargo runs without the flag and its output is made quiet here.
    quiet = any(each in _QUIET for each in own)
    terse = quiet or bool(re.search(r"(^| )(-q|--quiet|--format[= ]terse)( |$)", harness))
    command = [argv[0], *(each for each in argv[1:] if each not in _QUIET)]
    command = [
        "pretty" if each == "terse" else each.replace("--format=terse", "--format=pretty") for each in command
    ]
    merged = os.path.sameopenfile(1, 2)
    process = subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT if merged else subprocess.PIPE
    )
    suites, dots = Suites(), _Dots()
    for stream, line in _lines(process):
        plain = _COLOUR.sub("", line).rstrip("\r\n")
        is_cargos = stream == 2 or merged
        result = suites.add(plain, is_cargos=is_cargos, is_tests=stream == 1)
        if terse and result:
            show(dots.text(*result))
        elif not (
            quiet and is_cargos and (HEADER.match(plain) or (not suites.is_running and _STATUS.match(plain)))
        ):
            show(line, stream)
    code = exit_code(process)
    journal.end(_report(journal, suites, _workspace_top(own), code, "--no-fail-fast" in own, merged))
    return code


def _lines(process: subprocess.Popen[bytes]) -> Iterator[tuple[int, str]]:
    with selectors.DefaultSelector() as pipes:
        for stream, pipe in ((1, process.stdout), (2, process.stderr)):
            if pipe:
                pipes.register(pipe, selectors.EVENT_READ, stream)
        partial = {1: b"", 2: b""}
        while pipes.get_map():
            for key, _ in sorted(pipes.select(), key=lambda each: -each[0].data):
                chunk = os.read(key.fd, 2**16)
                *lines, rest = (partial[key.data] + chunk).split(b"\n")
                yield from ((key.data, os.fsdecode(each) + "\n") for each in lines)
                if rest and (not chunk or len(rest) > MAX_LINE):
                    yield key.data, os.fsdecode(rest)
                    rest = b""
                partial[key.data] = rest
                if not chunk:
                    pipes.unregister(key.fileobj)


class _Dots:
    """The terse format: a dot for each test, and a line for each failure."""

    def __init__(self) -> None:
        self._suite: Suite | None = None
        self._count = self._column = 0

    def text(self, suite: Suite, name: str, status: str) -> str:
        if suite is not self._suite:
            self._suite, self._count, self._column = suite, 0, 0
        self._count += 1
        if status == "failed":
            row_end = f" {self._count - 1}/{suite.size}\n" if self._column else ""
            self._column = 0
            return f"{row_end}{name} --- FAILED\n"
        self._column = (self._column + 1) % _DOTS_IN_A_ROW
        return _DOTS[status] + ("" if self._column else f" {self._count}/{suite.size}\n")


def _workspace_top(arguments: list[str]) -> str:
    """Where the compiler runs, and so where its paths start."""
    named = re.search(r"--manifest-path[=\0]([^\0]+)", "\0".join(arguments))
    start = os.path.dirname(os.path.abspath(named[1])) if named else os.getcwd()
    manifests = [(each, text_of(os.path.join(each, "Cargo.toml"))) for each in upwards(start)]
    workspaces = [each for each, text in manifests if re.search(r"^\s*\[workspace[].]", text, re.MULTILINE)]
    return next(iter([*workspaces, *(each for each, text in manifests if text)]), start)


def _report(journal: Journal, suites: Suites, top: str, code: int, goes_on: bool, merged: bool) -> str:
    outermost = suites.outermost(in_order=merged)
    failed = False
    for suite in outermost:
        sources = _sources(suite.program)
        for name, status in suite.results().items():
            file, short_name = _place(name, sources)
            journal.add(file and os.path.join(top, file), short_name, status, suite.message(name))
            failed |= status == "failed"
    if code and not failed:
        blamed = _BLAMED.search(suites.errors)
        journal.add(os.path.join(top, blamed[1]) if blamed else "", "", "failed", suites.errors)
    if not all(each.is_whole() for each in outermost):
        return "cut_short" if code else "vanished"
    # Cargo stops after the first program with a failure. Doc-tests come last.
    reached_last = bool(outermost) and not outermost[-1].program
    return "cut_short" if code and not (failed and (goes_on or reached_last)) else "complete"


def _sources(program: str) -> list[str]:
    """The compiler lists a program's sources beside it, the crate's root first."""
    rule = text_of(f"{program}.d").partition("\n")[0].partition(": ")[2]
    return [each.replace("\\ ", " ") for each in re.findall(r"(?:\\ |\S)+", rule)]


def _place(name: str, sources: list[str]) -> tuple[str, str]:
    """A test's file and name. A doc-test loses its line number, which any edit above it moves."""
    doc_test = re.fullmatch(r"(.+?) - (.*?) ?\(line \d+\).*", name)
    if doc_test:
        return doc_test[1], f"{doc_test[2]} (doc-test)".lstrip()
    modules = name.split("::")[:-1]
    while modules and sources:
        stem = os.path.join(os.path.dirname(sources[0]), *modules)
        for file in (f"{stem}.rs", f"{stem}/mod.rs"):
            if file in sources:
                return file, name
        modules.pop()
    return "".join(sources[:1]), name
