"""Finds how a project is tested and installed, from its files alone. Where they leave it open, it says so."""

import re
from pathlib import Path

from app.project.files import table_in, text_of
from app.project.node import node_recipe
from app.project.python import python_recipe
from app.project.recipe import Recipe

_TEST_TARGET = re.compile(r"^(?:[\w.-]+ +)*test(?: +[\w.-]+)* *::?(?![:=])", re.MULTILINE)


def find_commands(folder: Path, fresh: bool) -> Recipe:
    """`fresh` says that the commands run in a clone, where only their setup installs anything."""
    recipes = [python_recipe(folder, fresh), node_recipe(folder), _go_recipe(folder), _rust_recipe(folder)]
    setup = " && ".join(each.setup for each in recipes if each.setup) or None
    unclear = [each.unclear for each in recipes if each.unclear]
    declared = [each.test for each in recipes if each.test and each.declared]
    fitting = declared or [each.test for each in recipes if each.test]
    # A Makefile's target often lints too, or needs an active environment. So it only settles what is open.
    if (unclear or len(declared) != 1) and _has_test_target(folder):
        return Recipe("make test", setup)
    if len(fitting) > 1:
        unclear.append(f"it could be {' or '.join(f'`{each}`' for each in fitting)}")
    if unclear or not fitting:
        why = f": {'; '.join(unclear)}" if unclear else ""
        return Recipe(None, setup, unclear=f"No test command was found{why}.")
    return Recipe(fitting[0], setup)


def find_setup(folder: Path) -> str | None:
    return find_commands(folder, fresh=True).setup


def _go_recipe(folder: Path) -> Recipe:
    return Recipe("go test ./..." if (folder / "go.mod").is_file() else None)


def _rust_recipe(folder: Path) -> Recipe:
    """Without --no-fail-fast, an old failure would hide the later test programs."""
    manifest = table_in(folder / "Cargo.toml")
    members = " --workspace" if "workspace" in manifest else ""
    return Recipe(f"cargo test{members} --no-fail-fast" if manifest else None)


def _has_test_target(folder: Path) -> bool:
    return any(_TEST_TARGET.search(text_of(folder / it)) for it in ("GNUmakefile", "makefile", "Makefile"))
