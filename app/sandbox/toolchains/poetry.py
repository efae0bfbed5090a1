"""Poetry keeps a project's environment outside it, under a name that follows from the project's path."""

import base64
import hashlib
import os
from pathlib import Path

ENVIRONMENTS = ".cache/pypoetry/virtualenvs"
CHOICES = "envs.toml"  # what `poetry env use` has picked


def users_environments(project: Path) -> list[Path]:
    """Those of the project, and of the projects directly in it."""
    moved = os.environ.get("XDG_CACHE_HOME")
    folder = Path(moved, ENVIRONMENTS.removeprefix(".cache/")) if moved else Path.home() / ENVIRONMENTS
    if not folder.is_dir():
        return []
    projects = (project, *(each.parent for each in project.glob("*/pyproject.toml")))
    return sorted(found for each in projects for found in folder.glob(f"*-{_tag(each)}-py*"))


def _tag(project: Path) -> str:
    digest = hashlib.sha256(os.fsencode(project.resolve())).digest()
    return base64.urlsafe_b64encode(digest).decode()[:8]
