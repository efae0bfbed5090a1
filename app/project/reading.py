"""Fills in the options that a session's request left to the project."""

from dataclasses import replace
from pathlib import Path

from app.core.options import Project, SessionOptions
from app.project.discovery import find_commands
from app.project.project_file import read_project_file


def with_project(options: SessionOptions, folder: Path, is_url: bool = False) -> SessionOptions:
    """The request outranks the project's file, and that outranks what is found. Raises Invalid."""
    file, left = read_project_file(folder), options.project.unread or ()
    given = {name: value for name, value in (file or {}).items() if name in left}
    if is_url:  # it has no ignored files
        given.pop("copy", None)
    for_clones = {name: given.pop(name) for name in ("setup", "copy") if name in given}
    project = Project(has_file=file is not None, **for_clones)
    options = replace(options, **given, **(for_clones if options.isolated else {}), project=project)
    wants_guard = file is None and {"checks", "guards"} <= {*left}
    wants_setup = options.isolated and not for_clones and {"setup", "copy"} <= {*left}
    if not (options.discover and (wants_guard or wants_setup)):
        return options
    recipe = find_commands(folder, fresh=wants_setup)
    guards = (recipe.test,) if wants_guard and recipe.test else ()
    setup = (recipe.setup,) if wants_setup and recipe.setup else ()
    problems = (recipe.unclear,) if wants_guard and recipe.unclear else ()
    project = replace(project, found=(*setup, *guards), problems=problems)
    return replace(options, guards=options.guards + guards, setup=options.setup + setup, project=project)
