"""The test runners that are read."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Runner:
    name: str
    reader: str  # its file, below this folder. Each one in node/ is offered every Node that starts.
    python_modules: tuple[str, ...] = ()  # the reader hooks into these as Python imports them
    program: str = ""  # or it stands in for this program


RUNNERS = (
    Runner("pytest", "python/read_pytest.py", python_modules=("_pytest.config",)),
    Runner("unittest", "python/read_unittest.py", python_modules=("unittest",)),
    Runner("node:test", "node/read_node_test.cjs"),
    Runner("jest", "node/read_jest.cjs"),
    Runner("vitest", "node/read_vitest.cjs"),
    Runner("go test", "python/read_go.py", program="go"),
    Runner("cargo test", "python/read_cargo.py", program="cargo"),
)

# These get a shim that puts the hooks back, as `PYTHONPATH=src pytest` and `NODE_OPTIONS=… jest` drop them.
_PYTHONS = ("python", "python3", *(f"python3.{minor}" for minor in range(8, 16)))
LAUNCHERS = (*_PYTHONS, "pytest", "coverage", "tox", "uv", "poetry", "node")

# These write down where they found a program. They are shown no shim, since it is gone after the check.
PATH_RECORDERS = ("cmake", "meson", "configure")
