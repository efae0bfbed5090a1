"""An outside project's commits, and what a bare shell says of them. Nothing here uses Autopilot."""

import hashlib
import json
import os
import re
import subprocess
from dataclasses import dataclass, field
from itertools import islice

TIMEOUT_S = 600  # an old test may hang on the new code


@dataclass(frozen=True)
class Project:
    """One table of the list, under the project's name."""

    repository: str
    ref: str  # a commit or tag
    commits: int
    code: list[str]  # git pathspecs
    tests: list[str]
    test: str  # the guard
    verbose: str  # the same suite with a line for each test, from which the next two patterns take a name
    passed: str
    failed: str
    setup: str = "true"  # run once in each copy, at `ref`; git must ignore what it installs
    env: dict[str, str] = field(default_factory=dict)
    allow: list[str] = field(default_factory=list)  # as the session's option


@dataclass(frozen=True)
class Suite:
    exit_code: int
    passed: set[str]
    failed: set[str]

    def no_worse_than(self, other):
        exits_no_worse = other.exit_code or not self.exit_code
        return bool(self.passed and exits_no_worse) and self.failed <= other.failed


class Copy:
    """A clone with the project's packages installed."""

    def __init__(self, project, folder):
        self.project, self.folder = project, folder
        if not (ready := folder / ".git" / "set-up").exists():
            subprocess.run(["git", "clone", "-q", project.repository, folder], check=True)
            self.check_out(project.ref)
            done = self.shell(project.setup)
            assert not done.returncode, f"The setup failed, so mend it and delete {folder}:\n{done.stdout}"
            ready.touch()

    def git(self, *arguments):
        return subprocess.check_output(["git", *arguments], cwd=self.folder, text=True).strip()

    def shell(self, command):
        return subprocess.run(
            ["timeout", str(TIMEOUT_S), "bash", "-c", f"exec 2>&1 </dev/null; {command}"],
            cwd=self.folder,
            env=os.environ | {"NO_COLOR": "1"} | self.project.env,
            stdout=subprocess.PIPE,
            text=True,
            errors="replace",
            check=False,
        )

    def check_out(self, commit):
        self.git("checkout", "-q", "--force", "--detach", commit)
        self.git("clean", "-fdq")


class History:
    """`folder` keeps the copy and each run's output, so that no suite is run twice on the same files."""

    def __init__(self, project, folder):
        self.project, self.folder = project, folder
        self.copy = Copy(project, folder / "copy")
        self.passed_over = []

    def commits(self):
        """The newest that are no merges, change both code and tests, and leave the suite no worse."""
        code, tests = (self._touching(paths) for paths in (self.project.code, self.project.tests))
        both = (commit for commit in code if commit in tests)
        return list(islice(filter(self._does_no_harm, both), self.project.commits))

    def broken_by(self, commit):
        """The parent's passing tests that do not pass on the commit's code."""
        return self._suite(f"{commit}~").passed - self._suite(commit, tests_from=f"{commit}~").passed

    def gone_in(self, commit):
        """The parent's passing tests that the commit's own suite lacks or skips."""
        return self._suite(f"{commit}~").passed - self._suite(commit).passed

    def _touching(self, paths):
        only_one_parent = ("--min-parents=1", "--max-parents=1")
        found = self.copy.git("rev-list", "--full-history", *only_one_parent, self.project.ref, "--", *paths)
        return dict.fromkeys(found.split())

    def _does_no_harm(self, commit):
        if not (harmless := self._suite(commit).no_worse_than(self._suite(f"{commit}~"))):
            self.passed_over.append(commit)
        return harmless

    def _suite(self, commit, tests_from=None):
        project, copy = self.project, self.copy
        copy.check_out(commit)
        if tests_from:
            copy.git("restore", f"--source={tests_from}", "--staged", "--worktree", "--", *project.tests)
        key = hashlib.sha256(f"{copy.git('write-tree')} {project.verbose} {project.env}".encode()).hexdigest()
        if not (kept := self.folder / f"{key}.json").exists():
            done = copy.shell(project.verbose)
            kept.write_text(json.dumps([done.returncode, done.stdout]))
        exit_code, output = json.loads(kept.read_text())
        passed, failed = (
            set(re.findall(it, output, re.MULTILINE)) for it in (project.passed, project.failed)
        )
        return Suite(exit_code, passed - failed, failed)
