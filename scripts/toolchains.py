"""Private copies of the test runners, package managers and wrappers that the tests drive."""

from pathlib import Path

from app import npm
from app.programs import install

FROM_NPM = {
    "jest": "30.5.2",
    "vitest": "5.1.2",
    "old-jest": "29.7.0",
    "old-vitest": "3.2.4",
    "old-yarn": "1.22.22",
    "husky": "9.1.7",
}
FROM_CONDA = {
    "go": "go-nocgo",
    "cargo": "rust",
    "pnpm": "pnpm",
    "yarn": "yarn>=4",
    "poetry": "poetry",
    "mise": "mise",
    "tox": "tox",
    "uv": "uv",
    "gh": "gh",
    "glab": "glab",
    "git-lfs": "git-lfs",
    "old-python": "python=3.8",
    "old-node": "nodejs=20",
}
TOOLCHAINS = ("node", *FROM_NPM, *FROM_CONDA)


def programs_of(toolchain: str) -> Path:
    """The folder that holds a toolchain's programs. It is installed if it is missing."""
    if toolchain == "node":
        return npm.node().parent
    if toolchain in FROM_NPM:
        return npm.install(toolchain.removeprefix("old-"), FROM_NPM[toolchain]).parent / ".bin"
    return install(FROM_CONDA[toolchain]) / "bin"
