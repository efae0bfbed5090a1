"""Whether a session may have the workspace that it asks for."""

import os
import re
import stat
import sys
from dataclasses import replace
from pathlib import Path

from app.core.failures import Invalid
from app.core.hosts import named_by_user
from app.core.options import PROJECT_FILE, SessionOptions
from app.project.reading import with_project
from app.sandbox.policy import too_wide
from app.settings import Settings
from app.workspace.git.remotes import is_plain_url, remote_for
from app.workspace.git.repository import find_repository
from app.workspace.layout import is_git_url
from app.workspace.snapshots.globs import glob_problem

_BRANCH = re.compile(r"(?!HEAD$|refs/|.*(\.\.|//|/\.|\.lock(/|$)|[./]$))\w[\w./+@-]*")
_REF = re.compile(r"\w[\w./+@~^-]{0,254}")


def admit(settings: Settings, options: SessionOptions) -> SessionOptions:
    """The options with real paths, and `isolated` on for a URL. Raises Invalid."""
    if is_git_url(options.workspace):
        _check_url(settings, options.workspace)
        options = replace(options, isolated=True)
    else:
        _check_absolute(options.workspace, "workspace")
    for path in options.allow:
        _check_absolute(path, "allow")
    try:
        named_by_user(options.network)
    except ValueError as error:
        raise Invalid(str(error), "network") from None
    _check_clone_options(options)
    _check_texts(options)
    if options.pool not in settings.pools:
        return options
    options = check_disk(settings, options)
    is_at_hand = options.project.unread is not None and not is_git_url(options.workspace)
    return admit_project(options, Path(options.workspace)) if is_at_hand else options


def admit_project(options: SessionOptions, folder: Path) -> SessionOptions:
    """With what the project's files in `folder` add. Raises Invalid."""
    options = with_project(options, folder, is_git_url(options.workspace))
    try:
        _check_texts(options)
    except Invalid as refusal:
        raise Invalid(f"The project's {PROJECT_FILE} cannot be used: {refusal}", "workspace") from None
    return options


def admit_subgoals(settings: Settings, options: SessionOptions, field: str) -> None:
    """Each works in a clone. Raises Invalid if the workspace can have none."""
    if options.isolated or options.pool not in settings.pools:
        return
    folder = Path(options.workspace)
    if problem := _clone_problem(folder):
        raise Invalid(f"Subgoals work in clones. {problem[0]} {problem[1]}.", field)


def check_disk(settings: Settings, options: SessionOptions) -> SessionOptions:
    """The part of `admit` that needs the workers' disk."""
    options = replace(options, allow=tuple(_allowed_path(settings, each) for each in options.allow))
    if is_git_url(options.workspace):
        return options
    folder = _workspace_folder(settings, options.workspace)
    if options.isolated:
        if problem := _clone_problem(folder):
            raise Invalid(f"{problem[0]} {problem[1]}, or leave `isolated` off.", "isolated")
    elif options.sandbox and settings.sandbox != "none" and (unsafe := _sandbox_problem(folder)):
        raise Invalid(unsafe, "workspace")
    return replace(options, workspace=str(folder))


def _sandbox_problem(folder: Path) -> str | None:
    """Why no sandboxed program can work in the folder itself."""
    if _closed_to_confined_root(folder):
        fix = "Run Autopilot as that user, or `chown -R` the folder."
        return f"{folder} is another user's, and in the sandbox root cannot write there. {fix}"
    if any(_real(each).is_relative_to(folder) for each in (sys.prefix, sys.base_prefix, __file__)):
        fix = "Work in a clone (`isolated`), or install Autopilot elsewhere with `uv tool install`."
        return f"Autopilot itself runs from {folder}, so an agent there could rewrite the service. {fix}"
    return None


def _clone_problem(folder: Path) -> tuple[str, str] | None:
    """Why it cannot be cloned, and what mends that."""
    repository = find_repository(folder)
    if repository is None:
        return f"{folder} is not a git repository, so it cannot be cloned.", "Run `git init` and commit"
    if repository.top != folder:
        return "Only a whole repository can be cloned.", f"Use {repository.top} as the workspace"
    return None


def _closed_to_confined_root(folder: Path) -> bool:
    found = folder.stat()
    others_may_write = found.st_mode & (stat.S_IWGRP if found.st_gid == os.getegid() else stat.S_IWOTH)
    return os.geteuid() == 0 and found.st_uid != 0 and not others_may_write


def _workspace_folder(settings: Settings, given: str) -> Path:
    folder, service = _real(given), settings.home.resolve()
    # First, so that a refusal tells nothing about what exists elsewhere.
    if not any(folder.is_relative_to(_real(root)) for root in settings.workspace_roots):
        roots = ", ".join(settings.workspace_roots)
        problem = f"lies outside workspace_roots ({roots}). Add its real place to them in autopilot.toml."
    elif not os.path.exists(folder):
        problem = "does not exist. Create the folder first."
    elif not folder.is_dir():
        problem = "is not a folder. Name the project's folder."
    elif Path.home().resolve().is_relative_to(folder):
        problem = "is or holds the home folder. Name a project's folder inside it."
    elif service.is_relative_to(folder) or folder.is_relative_to(service):
        problem = f"overlaps the service's folder, {service}. Name another, or move AUTOPILOT_HOME."
    elif too_wide(folder, service):
        problem = "is shared with other programs. Name a project's folder inside it."
    elif ".git" in folder.parts:
        problem = "is part of a .git folder. Name the project's folder."
    elif not os.access(folder, os.R_OK | os.X_OK):
        problem = "cannot be read by the service. Change its permissions."
    else:
        return folder
    raise Invalid(f"The workspace {given} {problem}", "workspace")


def _allowed_path(settings: Settings, given: str) -> str:
    path, service = _real(given), settings.home.resolve()
    holds_redis = any(os.path.lexists(each / "redis.sock") for each in (path, path.parent))
    if too_wide(path, service) or path.is_relative_to(service) or path.is_relative_to("/proc") or holds_redis:
        raise Invalid(
            f"{given} would expose the service's folder, the home folder or shared sockets. "
            "Allow a narrower path.",
            "allow",
        )
    if not os.path.exists(path):
        raise Invalid(f"{given} does not exist. Create it, or take it out of `allow`.", "allow")
    return str(path)


def _check_url(settings: Settings, url: str) -> None:
    # The URL is not repeated: it may hold a password.
    if not is_plain_url(url):
        raise Invalid(
            "A git URL must be plain: no password, query, escape or `..`. "
            "A token goes in `token_env` of its [remotes.NAME].",
            "workspace",
        )
    if remote_for(settings, url) is None:
        raise Invalid(
            f"{url} is not under the prefix of any [remotes.NAME]. Add one to autopilot.toml.", "workspace"
        )


def _check_absolute(path: str, field: str) -> None:
    if not path.isprintable():
        raise Invalid(f"The path {path!r} holds a control character. Rename it.", field)
    if not path.startswith(("/", "~/")) and path != "~":
        raise Invalid(f"{path!r} is a relative path. Give the whole path.", field)


def _check_clone_options(options: SessionOptions) -> None:
    for field in ("setup", "copy", "ref"):
        if getattr(options, field) and not options.isolated:
            or_file = "" if field == "ref" else f" For subgoals' clones, set it in {PROJECT_FILE}."
            fix = f"Work in one (`isolated`), or leave it out.{or_file}"
            raise Invalid(f"`{field}` is for a clone. {fix}", field)
    if is_git_url(options.workspace):
        if options.copy:
            raise Invalid("A git URL has no ignored files to `copy`. Make them in `setup`.", "copy")
    elif options.push:
        raise Invalid(
            "`push` needs a git URL as the workspace. A folder gets its commits without it.", "push"
        )
    if options.branch is not None and not options.push:
        fix = "Add that, or for a folder use `autopilot pr --branch`."
        raise Invalid(f"`branch` is where `push` sends the work on a git URL. {fix}", "branch")
    if options.branch is not None and not _BRANCH.fullmatch(options.branch):
        raise Invalid(
            f"{options.branch!r} cannot be a branch's name. Try one like fix-empty-input.", "branch"
        )
    if options.ref is not None and (not _REF.fullmatch(options.ref) or ".." in options.ref):
        raise Invalid(f"{options.ref!r} is not a ref. Name a branch, a tag or a commit.", "ref")


def _check_texts(options: SessionOptions) -> None:
    for field in ("protect", "waive", "copy"):
        for glob in getattr(options, field):
            problem = glob_problem(glob)
            if glob.startswith(f"{options.workspace.rstrip('/')}/"):
                problem = "is a whole path"
            if problem:
                fix = "Write it as in .gitignore, relative to the workspace: tests/ or *.lock."
                raise Invalid(f"The glob {glob!r} {problem}. {fix}", field)
    for name, value in options.env.items():
        if not name or "=" in name or "\0" in name + value:
            raise Invalid("A variable has an empty name, '=' in its name, or a NUL. Mend it.", "env")


def _real(path: str) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))
