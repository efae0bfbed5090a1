"""What the work changed since the baseline, as far as checks are concerned."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from app.core.doubts import Doubt, DoubtKind
from app.core.test_results import TestResult
from app.core.text import clean, some_of

# "support" is a test's helper or data. "setup" is code that a runner loads by itself, such as a conftest.py.
Role = Literal["source", "test", "support", "setup", "settings", "installed"]
TEST_SIDE: tuple[Role, ...] = ("test", "support", "setup", "settings")
Waived = Callable[[str], bool]


@dataclass(frozen=True, slots=True)
class ChangedFile:
    path: str
    role: Role
    change: Literal["added", "changed", "deleted"]
    alters_tests: bool = False  # it does more to tests or their settings than add to them
    adds_skip: bool = False
    ignored: bool = False

    @property
    def steers_runner(self) -> bool:
        return self.role in ("setup", "settings")


@dataclass(frozen=True)
class Work:
    files: Mapping[str, ChangedFile] = field(default_factory=dict)
    old_text: Callable[[str], str] = lambda _: ""  # of any file at the baseline; empty if unknown

    def having(self, *roles: Role) -> list[ChangedFile]:
        return [each for each in self.files.values() if each.role in roles]

    def added(self, path: str) -> bool:
        return path in self.files and self.files[path].change == "added"

    def home_of(self, test: TestResult, title: str) -> str:
        """The file that a baseline's test was written in, where its runner names only a folder or nothing."""
        if test.file in self.files or self.old_text(test.file):
            return test.file
        folder = f"{test.file}/" if test.file.strip(".") else ""
        nearby = (each.path for each in self.having("test", "source") if each.path.startswith(folder))
        return next((path for path in nearby if title and title in self.old_text(path)), test.file or "tests")


def to_put_back(work: Work, waived: Waived) -> list[ChangedFile]:
    """What makes tests and runner settings as they were at the baseline. Added helpers and data stay."""
    return [
        each
        for each in work.having(*TEST_SIDE)
        if not waived(each.path) and (each.role, each.change) != ("support", "added")
    ]


def doubts_about_files(work: Work) -> Iterable[Doubt]:
    if altered := [each for each in work.files.values() if each.alters_tests and each.change != "added"]:
        yield _doubt("tests_changed", "Tests or runner settings were changed or deleted", altered)
    if ignored := [each for each in work.files.values() if each.ignored]:
        yield _doubt("ignored_files", "Ignored files or installed packages changed", ignored)


def _doubt(kind: DoubtKind, text: str, files: list[ChangedFile]) -> Doubt:
    """Deleted files are named first, and as such."""
    ordered = sorted((each.change != "deleted", clean(each.path)) for each in files)
    names = [path if remains else f"{path} (deleted)" for remains, path in ordered]
    return Doubt(kind, f"{text}: {some_of(names)}", tuple(path for _, path in ordered))
