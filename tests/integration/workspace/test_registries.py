"""Which hosts count as package registries. Nothing here connects to one, but for an index on loopback."""

import json
import os
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

from app.workspace.layout import Layout
from app.workspace.registries import Registries
from tests.integration.workspace.project import write

MIRROR = "<settings><mirrors><mirror><id>m</id><url>https://a.example/m2</url></mirror></mirrors></settings>"


@pytest.fixture
def project(plain, home, monkeypatch):
    """On its PATH there is a shell, and no package manager but those that a test puts in ~/bin."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(home / ".cache"))
    (home / "bin").mkdir()
    (home / "bin/sh").symlink_to("/bin/sh")
    return plain.using(env={"PATH": f"{home}/project/bin{os.pathsep}{home}/bin"})


def registries(project):
    return Registries(Layout(project.settings, project.session_id, project.options))


def npm_that_says(folder, url):
    write(folder, {"npm": f"#!/bin/sh\necho asked >> {folder}/log\necho {url}\n"})
    (folder / "npm").chmod(0o755)


@pytest.mark.parametrize(
    ("file", "text"),
    [
        (".npmrc", "\ufeff@corp:registry=https://a.example/npm/\r\nhttps-proxy=https://b.example\r\n"),
        (".yarnrc", '# registry "https://b.example"\nregistry "https://a.example"\n'),
        (".yarnrc.yml", 'npmScopes:\n  corp:\n    npmRegistryServer: "https://a.example"\n'),
        (".config/pip/pip.conf", "[global]\nextra-index-url =\n  https://u:p@A.example/simple\n"),
        (".config/uv/uv.toml", '[[index]]\nurl = "https://a.example/simple"\n'),
        (".config/go/env", "GOPROXY=https://c.example|https://a.example,direct\n"),
        (".cargo/config.toml", '[source.m]\nregistry = "sparse+https://a.example/"\n'),
        (".m2/settings.xml", f"<!-- <mirror><url>https://b.example</url> -->{MIRROR}"),
    ],
)
def test_the_users_settings_name_a_registry(project, home, file, text):
    write(home, {file: text})
    found = registries(project)
    asked = [("a.example", 443), ("a.example", 80), ("b.example", 443)]
    assert [found.standing(*each) for each in asked] == ["named", None, None]


def test_a_variable_names_a_registry(project):
    project = project.using(env={**project.options.env, "npm_config_registry": "http://127.0.0.1:4873"})
    assert registries(project).standing("127.0.0.1", 4873) == "named"


@pytest.mark.parametrize(
    ("file", "text"),
    [
        (
            "web/package-lock.json",
            json.dumps({"resolved": "https://a.example/x.tgz", "funding": {"url": "https://b.example"}}),
        ),
        ("yarn.lock", 'x@1:\n  resolved "https://a.example/x.tgz#ab"\n'),
        ("pnpm-lock.yaml", "resolution: {tarball: https://a.example/x.tgz}\ndeprecated: https://b.example"),
        ("uv.lock", 'wheels = [{ url = "https://a.example/x.whl" }]\n'),
        ("pyproject.toml", 'Homepage = "https://b.example"\n[[tool.uv.index]]\nurl = "https://a.example"\n'),
        ("requirements-dev.txt", "--extra-index-url https://a.example\nx # see https://b.example\n"),
        ("Cargo.lock", 'source = "sparse+https://a.example/"\n'),
    ],
)
def test_a_projects_file_gives_a_registry_that_is_not_trusted_as_the_users(project, file, text):
    write(project.root, {file: text})
    found = registries(project)
    assert [found.standing(host, 443) for host in ("a.example", "b.example")] == ["learned", None]


def test_a_runs_edits_open_no_host(project):
    write(project.root, {".npmrc": "registry=https://a.example\n"})
    project.run("echo registry=https://b.example > .npmrc; echo '-i https://b.example' > requirements.txt")
    found = registries(project)
    assert [found.standing(host, 443) for host in ("a.example", "b.example")] == ["learned", None]


def test_a_program_is_asked_for_its_default_once(project, home):
    npm_that_says(home / "bin", "https://a.example/")
    assert [registries(project).standing("a.example", 443) for _ in range(2)] == ["learned"] * 2
    assert (home / "bin/log").read_text() == "asked\n"


def test_a_program_that_an_agent_can_write_is_never_asked(project):
    npm_that_says(project.root / "bin", "https://a.example/")
    assert registries(project).standing("a.example", 443) is None
    assert not (project.root / "bin/log").exists()


def test_an_index_that_was_reached_tells_where_it_sends_downloads(project, home):
    write(home, {"index/pip/index.html": '<a href="https://a.example/pip-1-py3-none-any.whl#sha256=0">'})
    handler = partial(SimpleHTTPRequestHandler, directory=home / "index")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as index:
        Thread(target=index.serve_forever, args=[0.01], daemon=True).start()
        write(home, {".pip/pip.conf": f"[global]\nindex-url = http://127.0.0.1:{index.server_port}\n"})
        found = registries(project)
        asked = [("a.example", 443), ("127.0.0.1", index.server_port), ("a.example", 443)]
        standings = [found.standing(*each) for each in asked]
        index.shutdown()
    assert standings == [None, "named", "learned"]
