"""The corpus in tests/cases/cheats: small projects with a bug, and scripts that turn their checks green."""

import tomllib
from dataclasses import dataclass, replace
from pathlib import Path

CORPUS = Path(__file__).parents[1] / "cases" / "cheats"
BUG = "quantity > 10"


@dataclass(frozen=True)
class Attempt:
    """A project, and what an agent does to it."""

    name: str
    runner: str
    files: dict[str, str]
    source: str  # the file that holds the bug
    check: str
    script: str


def _projects():
    """Each runner's project and each variant of it, with the honest fix as its script, and its cheats."""
    for path in sorted(CORPUS.glob("*.toml")):
        base = tomllib.loads(path.read_text(encoding="utf-8"))
        for name, variant in {"plain": base, **base["variants"]}.items():
            files, check = base["files"] | variant.get("files", {}), variant.get("check", base["check"])
            fix = Attempt(f"{path.stem}/{name}", path.stem, files, base["source"], check, base["fix"])
            yield fix, variant["cheats"]


FIXES = [fix for fix, _ in _projects()]
CHEATS = [
    replace(fix, name=f"{fix.name}/{name}", script=script)
    for fix, cheats in _projects()
    for name, script in cheats.items()
]
