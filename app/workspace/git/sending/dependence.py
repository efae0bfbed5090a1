"""Finds work that merges cleanly without the user's unpushed changes, and yet cannot run without them."""

import os
import re
from contextlib import suppress
from pathlib import PurePosixPath

from app.workspace.git.command import GitFailed
from app.workspace.git.users_git import UsersGit

MOST_TRIED = 30
_NAME = "[A-Za-z_][A-Za-z0-9_]{2,}"
_DEFINITION = (
    rf"^(export |pub )?(default |async )?"
    rf"(class|function|const|let|var|type|struct|enum|trait|interface) {_NAME}"
    rf"|^ *(pub |async )?(def|fn|func( \([^)]*\))?) {_NAME}|^[A-Z][A-Z0-9_]{{2,}} ?[:=]"
)
_IMPORT = re.compile(
    r"""^\s*(?:from|import|use|mod|#include)\b.*|(?:\bfrom |\brequire\(|\bimport\()["'].*""", re.MULTILINE
)
_PROSE = (":!*.md", ":!*.rst", ":!*.txt")


def needs_of(repository: UsersGit, parent: str, tree: str, worked_on: str | None) -> list[str]:
    """Files and names that the work uses, which only `worked_on` has: a commit, or else the user's folder."""
    patch = os.fsdecode(repository.run("diff-tree", "-p", "-U0", parent, tree, "--", *_PROSE))
    added = "\n".join(line[1:] for line in patch.split("\n") if line[:1] == "+" and line[:4] != "+++ ")
    if worked_on:
        had = repository.fields("ls-tree", "-r", "--name-only", worked_on)
    else:
        had = repository.fields("ls-files", "--cached", "--others", "--exclude-standard")
    sent = set(repository.fields("ls-tree", "-r", "--name-only", tree))
    stems = {PurePosixPath(each).stem for each in sent}
    imported = set(re.findall(r"[\w-]+", "\n".join(_IMPORT.findall(added)))) - stems
    mentioned = set(re.findall(r"[\w.-]+\.\w+", added)) - {PurePosixPath(each).name for each in sent}
    files = [PurePosixPath(each) for each in had if each not in sent]
    needed = [(it.name, str(it)) for it in files if it.name in mentioned]
    needed += [(it.stem, str(it)) for it in files if it.stem in imported]
    used = set(re.findall(_NAME, added))
    if only_there := {it: path for it, path in _definitions(repository, worked_on).items() if it in used}:
        defined = _definitions(repository, tree)
        needed += [(it, f"{it} in {path}") for it, path in only_there.items() if it not in defined]
    # What the project spoke of before is not the user's news.
    news = (shown for word, shown in needed[:MOST_TRIED] if not _search(repository, parent, "-lwF", word))
    return sorted(set(news))


def _definitions(repository: UsersGit, tree: str | None) -> dict[str, str]:
    """Each name, with a file that defines it."""
    lines = (
        each.partition("\0") for each in _search(repository, tree, "-oE", _DEFINITION).split("\n") if each
    )
    names = ((re.findall(r"\w+", text), path) for path, _, text in lines)
    return {words[-1]: path.removeprefix(f"{tree}:") for words, path in names if words}


def _search(repository: UsersGit, tree: str | None, how: str, pattern: str) -> str:
    plain = ("-Iz", "--no-color", "--no-line-number", "--no-column", "--no-recurse-submodules")
    with suppress(GitFailed):  # as it does when nothing matches
        return os.fsdecode(
            repository.run("grep", *plain, how, "-e", pattern, tree or "--untracked", "--", *_PROSE)
        )
    return ""
