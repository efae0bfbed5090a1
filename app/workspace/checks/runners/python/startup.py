"""Runs as every Python in a check starts, so it imports next to nothing until a runner is imported."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

FOLDER = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))


def start(hooks: dict[str, str]) -> None:
    """`hooks` names, for a module, the reader whose `hook` gets it once it is imported."""
    if os.environ.get("AUTOPILOT_HOOKS") == FOLDER:
        sys.meta_path.insert(0, _Finder(hooks))
    _run_the_hidden_sitecustomize()


def _run_the_hidden_sitecustomize() -> None:
    path, ours = sys.path[:], sys.modules.pop("sitecustomize")
    sys.path[:] = [each for each in path if each != os.path.join(FOLDER, "python")]
    removed = [each for each in path if each not in sys.path]
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.path.extend(removed)  # xdist's workers find the reader there
        sys.modules.setdefault("sitecustomize", ours)


class _Finder:
    def __init__(self, hooks: dict[str, str]) -> None:
        self._hooks = hooks

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in self._hooks:
            return None
        for finder in sys.meta_path:
            spec: Any = (
                finder is not self and hasattr(finder, "find_spec") and finder.find_spec(name, path, target)
            )
            if spec:
                if hasattr(spec.loader, "exec_module"):
                    spec.loader = _Loader(spec.loader, self._hooks[name])
                return spec
        return None


class _Loader:
    def __init__(self, loader: Any, reader: str) -> None:
        self._loader, self._reader = loader, reader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        if os.environ.get("AUTOPILOT_HOOKS") == FOLDER:
            __import__(self._reader, fromlist=["hook"]).hook(module)
