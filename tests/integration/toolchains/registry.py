"""A registry on loopback that has one package, `tiny`, for each package manager. It answers 42."""

import hashlib
import io
import json
import tarfile
import zipfile
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

DEBIANS_MAVEN_PLUGINS = Path("/usr/share/maven-repo")
WHEEL = "tiny-1.0-py3-none-any.whl"


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return buffer.getvalue()


def tarred(files):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return buffer.getvalue()


def python_files():
    wheel = zipped(
        {
            "tiny.py": "ANSWER = 42\n",
            "tiny-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n",
            "tiny-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            "tiny-1.0.dist-info/RECORD": "tiny.py,,\n",
        }
    )
    link = f'<!DOCTYPE html><a href="{WHEEL}#sha256={hashlib.sha256(wheel).hexdigest()}">{WHEEL}</a>'
    return {f"python/tiny/{WHEEL}": wheel, "python/tiny/index.html": link}


def npm_files(url):
    """Only the registry of the scope has it, so it is found only if the user's settings apply."""
    manifest = {"name": "@corp/tiny", "version": "1.0.0"}
    tarball = tarred(
        {"package/package.json": json.dumps(manifest), "package/index.js": "module.exports = 42"}
    )
    path = "corp/tiny-1.0.0.tgz"
    version = manifest | {"dist": {"tarball": f"{url}/{path}", "shasum": hashlib.sha1(tarball).hexdigest()}}
    listing = {"name": "@corp/tiny", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}
    return {
        path: tarball,
        "corp/@corp/tiny": json.dumps(listing | {"time": {"1.0.0": "2020-01-01T00:00:00Z"}}),
    }


def go_files():
    module, folder = "module corp.example/tiny\n", "go/corp.example/tiny/@v"
    sources = {"go.mod": module, "tiny.go": "package tiny\n\nconst Answer = 42\n"}
    return {
        f"{folder}/list": "v1.0.0\n",
        f"{folder}/v1.0.0.info": '{"Version": "v1.0.0"}',
        f"{folder}/v1.0.0.mod": module,
        f"{folder}/v1.0.0.zip": zipped({f"corp.example/tiny@v1.0.0/{it}": sources[it] for it in sources}),
    }


def cargo_files(url):
    manifest = '[package]\nname = "tiny"\nversion = "1.0.0"\nedition = "2021"\n'
    crate = tarred({"tiny-1.0.0/Cargo.toml": manifest, "tiny-1.0.0/src/lib.rs": "pub const ANSWER: u8 = 42;"})
    entry = {"name": "tiny", "vers": "1.0.0", "deps": [], "features": {}, "yanked": False}
    return {
        "cargo/config.json": json.dumps({"dl": f"{url}/crates"}),
        "cargo/ti/ny/tiny": json.dumps(entry | {"cksum": hashlib.sha256(crate).hexdigest()}),
        "crates/tiny/1.0.0/download": crate,
    }


def maven_files():
    names = "<groupId>corp</groupId><artifactId>tiny</artifactId><version>1</version>"
    return {
        "maven/corp/tiny/1/tiny-1.pom": f"<project><modelVersion>4.0.0</modelVersion>{names}</project>",
        "maven/corp/tiny/1/tiny-1.jar": zipped({"answer": "42"}),
    }


class Handler(SimpleHTTPRequestHandler):
    def log_request(self, *_):
        self.server.requests.append((self.path, self.headers.get("Authorization")))

    def log_error(self, *_):
        pass


@contextmanager
def serving(folder):
    """The server has `url`, and `requests`: each one's path and Authorization header."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        server.requests = []
        server.url = url = f"http://127.0.0.1:{server.server_port}"
        for name, content in (
            python_files() | npm_files(url) | go_files() | cargo_files(url) | maven_files()
        ).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        for group in DEBIANS_MAVEN_PLUGINS.glob("*"):
            (folder / "maven" / group.name).symlink_to(group)
        Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
