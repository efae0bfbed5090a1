"""Which files a program writes, not a person. Only the baseline says so: a run cannot hide its own work."""

import re

from app.workspace.snapshots.gitignore import Rules, lineage
from app.workspace.snapshots.store import SnapshotStore
from app.workspace.snapshots.views import View, head

LOCK_FILE = re.compile(
    r"(^|/)((Cargo|Gemfile|Pipfile|Podfile|composer|deno|flake|mix|pdm|pixi|poetry|pubspec|uv|yarn|bun)\.lock"
    r"|(package-lock|npm-shrinkwrap|packages\.lock)\.json|pnpm-lock\.yaml|go\.sum|gradle\.lockfile)$"
)
_HEADER = re.compile(rb"\A(.*\n){0,4}?\W{0,20}(Code generated .* DO NOT EDIT|@generated\b)")
_ATTRIBUTE = re.compile(r"^[ \t]*+([^#\s]\S*+)[ \t].*?([-!]?)linguist-generated(=false)?", re.MULTILINE)


class GeneratedFiles:
    def __init__(self, snapshots: SnapshotStore, baseline: View) -> None:
        self._snapshots, self._baseline = snapshots, baseline
        self._rules: dict[str, Rules] = {}

    def __contains__(self, path: str) -> bool:
        for folder in reversed(["", *lineage(path)[:-1]]):
            if (marked := self._attributes(folder).verdict(path.removeprefix(folder))) is not None:
                return marked
        return bool(_HEADER.match(head(self._snapshots, self._baseline.file(path))))

    def _attributes(self, folder: str) -> Rules:
        if folder not in self._rules:
            found = _ATTRIBUTE.findall(self._baseline.text(f"{folder}.gitattributes").removeprefix("\ufeff"))
            self._rules[folder] = Rules(f"{'!' if off or false else ''}{glob}" for glob, off, false in found)
        return self._rules[folder]
