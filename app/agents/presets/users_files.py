"""The user's settings for an agent, and the files that they lead to, which the sandbox must show too."""

import json
import os
import re
import shlex
import tomllib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from app.core.failures import Fault

type Json = dict[str, Any]

SHELL_SCRIPTS = (".sh", ".bash", ".zsh")
SCRIPTS = (*SHELL_SCRIPTS, ".py", ".js", ".cjs", ".mjs", ".ts", ".rb", ".pl")
LARGEST_SCRIPT = 64 * 1024
LINK_DEPTH = 3  # skills/NAME/SKILL.md
_WORD = re.compile(r"[\w-]+")
_STRING = r'"(?:\\.|[^"\\])*"'
_COMMENT = re.compile(rf"({_STRING})|//[^\n]*|/\*.*?\*/", re.DOTALL)
_LAST_COMMA = re.compile(rf"({_STRING})|,(?=\s*[}}\]])")
_BARE_VARIABLE = re.compile(rf"({_STRING})|\{{(?:env|file):[^}}]*\}}")


def text_of(file: Path) -> str:
    return file.read_text(encoding="utf-8-sig", errors="replace") if file.is_file() else ""


def read_settings(file: Path) -> Json:
    """Empty if there is no such file. A broken one ends the run, since its rules would not hold."""
    return parse_settings(text_of(file), str(file))


def parse_settings(text: str, source: str) -> Json:
    """TOML, or JSON with the comments and last commas that the agents allow."""
    try:
        if source.endswith(".toml"):
            return tomllib.loads(text)
        with suppress(ValueError):
            return dict(json.loads(text))
        text = _LAST_COMMA.sub(r"\1", _COMMENT.sub(r"\1", text))
        return dict(json.loads(_BARE_VARIABLE.sub(lambda it: it[1] or "null", text).strip() or "{}"))
    except (ValueError, TypeError) as error:
        raise Fault(f"The agent's settings in {source} cannot be read: {error}. Mend them.") from None


def section(settings: object, *names: str) -> Json:
    """The table under these names, or an empty one."""
    for name in names:
        settings = settings.get(name) if isinstance(settings, dict) else None
    return settings if isinstance(settings, dict) else {}


def merged(*layers: Json) -> Json:
    """A later layer wins, table by table."""
    result: Json = {}
    for name, value in (item for layer in layers for item in layer.items()):
        result[name] = merged(section(result, name), value) if isinstance(value, dict) else value
    return result


def texts_under(value: object, names: str, found: bool = False) -> Iterator[str]:
    """The strings at any depth below a key that matches the pattern `names`."""
    match value:
        case str() if found:
            yield value
        case list():
            for each in value:
                yield from texts_under(each, names, found)
        case dict():
            for name, each in value.items():
                yield from texts_under(each, names, found or bool(re.fullmatch(names, name)))


def entries(folder: Path, names: Iterable[str]) -> list[Path]:
    """Those of the folder's entries that have these names, or are scripts or notes that settings may name."""
    return [
        each for each in sorted(folder.glob("*")) if each.name in names or each.suffix in (*SCRIPTS, ".md")
    ]


def named_files(commands: Iterable[str]) -> list[Path]:
    """The files that stand in these commands by their full paths."""
    words = []
    for command in commands:
        lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        with suppress(ValueError):
            words += [command, *lexer]
    paths = (os.path.expanduser(re.sub(r"^\$(HOME|\{HOME\})/", "~/", word)) for word in words)
    return [Path(os.path.normpath(each)) for each in paths if os.path.isabs(each) and os.path.isfile(each)]


def named_scripts(commands: Iterable[str]) -> list[Path]:
    """With the scripts beside them that they name in turn. Any other file may hold a secret."""
    scripts = [each for each in named_files(commands) if is_script(each)]
    for script in scripts:  # grows as it is read
        scripts += [each for each in _loaded_by(script) if each not in scripts]
    return scripts


def _loaded_by(script: Path) -> list[Path]:
    """A shell script is named in full, a module without its ending, and either by a pattern like `*.sh`."""
    text = text_of(script) if script.suffix in SCRIPTS else "\n".join(script_lines(script))
    words = set(_WORD.findall(text))

    def is_named(file: Path) -> bool:
        spelled = file.name if file.suffix in SHELL_SCRIPTS else file.stem
        return f"*{file.suffix}" in text or (spelled in text and words >= set(_WORD.findall(spelled)))

    folders = sorted({script.parent, script.resolve().parent} - {Path.home()})
    beside = (each for folder in folders for each in folder.glob("*") if each.suffix in SCRIPTS)
    return [each for each in beside if is_named(each)]


def is_script(file: Path) -> bool:
    return file.suffix in SCRIPTS or os.access(file, os.X_OK)


def script_lines(file: Path) -> list[str]:
    """Those that are no comments. A compiled program has none."""
    lines = text_of(file).splitlines() if file.stat().st_size < LARGEST_SCRIPT else []
    return [line for line in lines if "\0" not in line and not line.lstrip().startswith("#")]


def imported(notes: Iterable[Path], depth: int = 5) -> list[Path]:
    """The files that these instructions take in with `@path`."""
    found = [
        Path(os.path.normpath(folder / os.path.expanduser(name)))
        for file in notes
        for name in re.findall(r"(?<!\S)@(\S+)", text_of(file))
        for folder in {file.parent, file.resolve().parent}
    ]
    found = [each for each in dict.fromkeys(found) if os.path.isfile(each)]
    return [*found, *imported(found, depth - 1)] if found and depth else found


def with_link_targets(paths: Iterable[Path], workspace: Path) -> list[Path]:
    """Those that exist, and where the links among them and in them lead, such as into ~/dotfiles.

    A link in the workspace is not followed: an agent may have made it.
    """
    found: dict[Path, None] = {}

    def visit(path: Path, depth: int, wanted: bool) -> None:
        if path in found or not os.path.exists(path) or path.parent.resolve().is_relative_to(workspace):
            return
        if Path.home().resolve().is_relative_to(path.resolve()):
            return
        if wanted:
            found[path] = None
        if path.is_symlink():
            visit(Path(os.path.normpath(path.parent.resolve() / path.readlink())), depth, wanted=True)
        elif depth and path.is_dir() and path.name != "node_modules" and path.resolve() != workspace:
            with os.scandir(path) as inside:
                for entry in inside:
                    if not entry.is_file(follow_symlinks=False):
                        visit(Path(entry), depth - 1, wanted=False)

    for path in paths:
        visit(path, LINK_DEPTH, wanted=True)
    return list(found)
