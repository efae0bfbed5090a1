"""Settings pass into the sandbox without their secrets. Every secret here is "hush"."""

import tomllib

import pytest

from app.sandbox.toolchains.scrubbing import scrubbed_file, scrubbed_options

NPMRC = """\ufeff@auth0:registry=https://auth.example/npm/\r
//auth.example/npm/:_authToken=hush
//auth.example/npm/:_password = "hush"
; //old.example/:_authToken=hush
_auth=hush
https://old.example/:_authToken=hush
key="hush"
https-proxy=http://me:hush@proxy.example:3128
"""
YARNRC = """npmScopes:
  auth0:
    npmRegistryServer: "https://a.example"
    npmAuthToken:
      hush
npmRegistries:
  "//b.example":
    npmAuthIdent: "me:hush"
  "//c.example": {npmAuthToken: hush}
nodeLinker: pnp # hush
"""
CARGO = '''registry = { default = "auth", token = """
hush""" }
[registries.auth]
index = "sparse+https://me:hush@a.example/?key=hush"
token = "hush"
[env]
ANYTHING = "hush"
[net]
retry = 3
offline = false
'''
MAVEN = """<?xml version="1.0"?><settings xmlns="urn:settings"><!-- hush --><servers><server><id>m</id>
<password>hush</password><configuration><httpHeaders><value>hush</value></httpHeaders></configuration>
</server></servers><mirrors><mirror><url>https://me:hush@a.example</url></mirror></mirrors></settings>"""


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        (
            ".npmrc",
            NPMRC,
            "@auth0:registry=https://auth.example/npm/\nhttps-proxy=http://proxy.example:3128\n",
        ),
        (".yarnrc", '_authToken "hush"\nregistry "https://a.example"', 'registry "https://a.example"\n'),
        (
            ".yarnrc.yml",
            YARNRC,
            'npmScopes:\n  auth0:\n    npmRegistryServer: "https://a.example"\nnodeLinker: pnp\n',
        ),
        (
            "pip.conf",
            "[global]\nextra-index-url =\n  https://me:hu@sh@a.example/s\n",
            "[global]\nextra-index-url =\n  https://a.example/s\n",
        ),
        (
            "go/env",
            "GOPROXY=https://hush@a.example,https://me:hush@b.example\nGOPRIVATE=a.example/auth\n",
            "GOPROXY=https://a.example,https://b.example\nGOPRIVATE=a.example/auth\n",
        ),
        (
            "settings.xml",
            MAVEN,
            "<settings><servers><server><id>m</id>\n<configuration />\n</server></servers>"
            "<mirrors><mirror><url>https://a.example</url></mirror></mirrors></settings>",
        ),
        ("config.toml", 'token = "hush', ""),
    ],
)
def test_a_file_keeps_all_but_its_secrets(name, text, expected):
    assert scrubbed_file(name, text, ()) == expected


def test_toml_keeps_its_meaning():
    assert tomllib.loads(scrubbed_file("config.toml", CARGO, ())) == {
        "registry": {"default": "auth"},
        "registries": {"auth": {"index": "sparse+https://a.example/"}},
        "net": {"retry": 3, "offline": False},
    }


def test_a_reference_stays_only_if_the_session_has_the_variable():
    text = "//a.example/:_authToken=${GIVEN}\n//b.example/:_authToken=${OTHER}\n"
    assert scrubbed_file(".npmrc", text, {"GIVEN"}) == "//a.example/:_authToken=${GIVEN}\n"


def test_javas_options_keep_the_proxy_without_its_login():
    options = "-Dhttps.proxyHost=p.example -Dhttps.proxyUser=hush '-Dhttps.proxyPassword=hu sh' -Xmx1g"
    assert scrubbed_options(options) == "-Dhttps.proxyHost=p.example -Xmx1g"
