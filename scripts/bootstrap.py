"""Set up `.venv`, or with `uv ARGUMENTS` run the private uv. Needs only Python 3.6 and its own library."""

import hashlib
import io
import os
import platform
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
TOOLS, VENV = ROOT / ".tools", ROOT / ".venv"
UV, PYTHON, STAMP = TOOLS / "uv/bin/uv", VENV / "bin/python", VENV / ".installed"

UV_VERSION = "0.14.1"
UV_RELEASES = os.environ.get("UV_INSTALLER_GITHUB_BASE_URL", "https://github.com") + "/astral-sh/uv/releases"
USABLE_PYTHON, FETCHED_PYTHON = ">=3.15", "3.15"
CONDA_INSTALL = """
import asyncio, sys, rattler
async def main():
    records = await rattler.solve(
        ["conda-forge"], [sys.argv[1]], virtual_packages=rattler.VirtualPackage.detect()
    )
    await rattler.install(records, sys.argv[2], show_progress=False)
asyncio.run(main())
"""


class Failed(Exception):
    pass


def main(arguments: "list[str]") -> None:
    os.chdir(ROOT)
    if arguments[:1] == ["uv"]:
        prepare_uv()
        os.execv(str(UV), arguments)
    if not (PYTHON.exists() and UV.exists() and STAMP.exists() and STAMP.read_text() == fingerprint()):
        prepare_uv()
        if not PYTHON.exists():
            run(UV, "venv", "--clear", "--no-project", "--python", find_python(), VENV)
        say("Installing the packages in .venv")
        run(UV, "pip", "install", "--python", PYTHON, "-r", "requirements.txt", "-e", ".")
        STAMP.write_text(fingerprint())


def fingerprint() -> str:
    """With the folder's path, since an editable install points there."""
    inputs = [bytes(ROOT), (ROOT / "pyproject.toml").read_bytes(), (ROOT / "requirements.txt").read_bytes()]
    return hashlib.sha256(b"\0".join(inputs)).hexdigest()


def find_uv() -> str:
    """For tests, which may also run in an environment that `make` did not set up."""
    found = shutil.which(str(UV)) or shutil.which("uv")
    if found is None:
        raise Failed("There is no uv. Run `make setup`.")
    return found


def prepare_uv() -> None:
    import ssl

    # uv reads none of pip's settings, and by default ignores the system's certificate authorities.
    if "PIP_INDEX_URL" in os.environ and "UV_INDEX_URL" not in os.environ:
        os.environ.setdefault("UV_DEFAULT_INDEX", os.environ["PIP_INDEX_URL"])
    authorities = ssl.get_default_verify_paths()
    if authorities.cafile or authorities.capath:
        os.environ.setdefault("UV_SYSTEM_CERTS", "true")
    if not UV.exists():
        say("Installing uv in .tools")
        install_uv()


def install_uv() -> None:
    TOOLS.mkdir(exist_ok=True)
    causes = []
    for fetch in (uv_from_pip, uv_from_newer_pip, uv_from_release):
        with tempfile.TemporaryDirectory(dir=str(TOOLS)) as scratch:
            try:
                program = fetch(Path(scratch))
                run(program, "--version")
            except (Failed, OSError, tarfile.TarError) as error:
                causes.append(str(error))
                continue
            UV.parent.mkdir(parents=True, exist_ok=True)
            program.replace(UV)
            return
    raise Failed("\n".join([*causes, "Could not install uv. Check the network, or install python3-venv."]))


def uv_from_pip(scratch: Path, python: str = sys.executable) -> Path:
    # The wheel holds a native program, which does not care how old this Python is.
    options = ["--only-binary=:all:", "--ignore-requires-python", "--target", str(scratch / "uv")]
    run(python, "-m", "pip", "install", *options, f"uv=={UV_VERSION}")
    return scratch / "uv/bin/uv"


def uv_from_newer_pip(scratch: Path) -> Path:
    """For a Python without pip, or with one too old to know today's wheels."""
    python = scratch / "venv/bin/python"
    run(sys.executable, "-m", "venv", scratch / "venv")
    if platform.python_version().startswith(("3.6.", "3.7.", "3.8.")):
        run(python, "-m", "pip", "install", "pip==21.3.1")  # the last that runs on all three
    return uv_from_pip(scratch, str(python))


def uv_from_release(scratch: Path) -> Path:
    """For a Python with neither pip nor ensurepip, as Debian and Ubuntu ship it."""
    from urllib.request import urlopen

    processor = {"arm64": "aarch64"}.get(platform.machine(), platform.machine())
    name = f"uv-{processor}-{'apple-darwin' if sys.platform == 'darwin' else 'unknown-linux-musl'}"
    with urlopen(f"{UV_RELEASES}/download/{UV_VERSION}/{name}.tar.gz", timeout=60) as download:
        archive = io.BytesIO(download.read())
    with tarfile.open(fileobj=archive) as members:
        (scratch / "uv").write_bytes((members.extractfile(f"{name}/uv") or io.BytesIO()).read())
    (scratch / "uv").chmod(0o755)
    return scratch / "uv"


def find_python() -> str:
    causes = []
    for find in (python_of_the_system, python_on_this_machine, python_from_conda_forge, python_from_uv):
        try:
            return find()
        except Failed as error:
            causes.append(str(error))
    raise Failed("\n".join([*causes, "Could not find or fetch Python 3.15 or later. Install one."]))


def python_of_the_system() -> str:
    """A distribution builds it with optimisations, which pyenv by default leaves out."""
    return run("env", "PATH=/usr/bin", UV, "python", "find", "--system", "--no-project", USABLE_PYTHON)


def python_on_this_machine() -> str:
    return run(UV, "python", "find", "--system", "--no-project", USABLE_PYTHON)


def python_from_conda_forge() -> str:
    say(f"Installing Python {FETCHED_PYTHON} in .tools")
    prefix = TOOLS / "conda-python"
    shutil.rmtree(str(prefix), ignore_errors=True)
    rattler = ["--no-project", "--no-build", "--python", sys.executable, "--with", "py-rattler"]
    run(UV, "run", *rattler, "python", "-I", "-c", CONDA_INSTALL, f"python={FETCHED_PYTHON}", prefix)
    return str(prefix / "bin/python")


def python_from_uv() -> str:
    os.environ["UV_PYTHON_INSTALL_DIR"] = str(TOOLS / "python")
    run(UV, "python", "install", "--no-bin", FETCHED_PYTHON)
    return python_on_this_machine()


def run(*argv: "str | Path") -> str:
    words = [str(each) for each in argv]
    process = subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    output, errors = (each.decode(errors="replace").strip() for each in process.communicate())
    if process.returncode:
        raise Failed(f"`{' '.join(words[:4])} ...` failed: {errors or output}")
    return output


def say(news: str) -> None:
    print(f"{news}...", file=sys.stderr, flush=True)


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except Failed as failure:
        sys.exit(str(failure))
    except KeyboardInterrupt:
        sys.exit(130)
