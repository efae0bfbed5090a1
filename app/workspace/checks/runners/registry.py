"""The test runners that are read."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Runner:
    name: str
    reader: str  # its file, below this folder
    python_modules: tuple[str, ...] = ()  # the reader hooks into these as Python imports them
    program: str = ""  # or it stands in for this program


RUNNERS = (
    Runner("pytest", "python/read_pytest.py", python_modules=("_pytest.config",)),
    Runner("unittest", "python/read_unittest.py", python_modules=("unittest",)),
)

# These get a shim that puts the hooks back, as `PYTHONPATH=src pytest` and `NODE_OPTIONS=… jest` drop them.
LAUNCHERS = ("python", "python3", "pytest", "coverage", "tox", "uv", "poetry", "make", "node")
