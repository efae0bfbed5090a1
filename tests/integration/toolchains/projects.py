"""For each package manager: a small project whose test needs `tiny`, and its user's settings.

In the texts, URL stands for the registry's address and HOST for its host and port. Every secret is "hush".
"""

from dataclasses import dataclass

from tests.integration.toolchains.registry import DEBIANS_MAVEN_PLUGINS


@dataclass(frozen=True)
class Case:
    toolchains: tuple[str, ...]
    settings: dict[str, str]
    files: dict[str, str]
    install: str  # what the user has run before
    add: str
    test: str
    passed: str  # in the output of a test that passed


PYTHON_TEST = """import unittest
import tiny


class Answer(unittest.TestCase):
    def test_answer(self):
        self.assertEqual(tiny.ANSWER, 42)
"""
PYPROJECT = '[project]\nname = "shop"\nversion = "1"\nrequires-python = ">=3.9"\ndependencies = []\n'
PYTHON = {"test_answer.py": PYTHON_TEST, ".gitignore": ".venv\n__pycache__\n"}
POETRY = '[tool.poetry]\npackage-mode = false\n[[tool.poetry.source]]\nname = "corp"\nurl = "URL/python"\n'

NODE = {
    "package.json": '{"name": "shop", "version": "1.0.0", "scripts": {"test": "node answer.test.js"}}\n',
    "answer.test.js": 'require("node:test")("answer", (t) => t.assert.equal(require("@corp/tiny"), 42));\n',
    ".gitignore": "node_modules\n",
}
NPMRC = """registry=URL/public/
@corp:registry=URL/corp/
//HOST/corp/:_authToken=hush
audit=false
update-notifier=false
"""
YARNRC = """enableTelemetry: false
unsafeHttpWhitelist:
  - 127.0.0.1
npmRegistryServer: "URL/public"
npmScopes:
  corp:
    npmRegistryServer: "URL/corp"
    npmAuthToken: hush
"""

GO_TEST = """package shop

import (
	"corp.example/tiny"
	"testing"
)

func TestAnswer(t *testing.T) {
	if tiny.Answer != 42 {
		t.Fail()
	}
}
"""
CARGO = """[source.crates-io]
replace-with = "corp"
[registries.corp]
index = "sparse+URL/cargo/"
token = "hush"
"""

MAVEN = """<settings>
  <servers><server><id>corp</id><username>me</username><password>hush</password></server></servers>
  <mirrors><mirror><id>corp</id><mirrorOf>*</mirrorOf><url>URL/maven</url></mirror></mirrors>
</settings>"""
JAVA_TEST = """public class AnswerTest {
    @org.junit.Test
    public void answer() throws Exception {
        org.junit.Assert.assertEquals('4', getClass().getResourceAsStream("/answer").read());
    }
}"""
TINY = "<dependency><groupId>corp</groupId><artifactId>tiny</artifactId><version>1</version></dependency>"


def plugin(job):
    """At the version that Debian has."""
    name = f"maven-{job}-plugin"
    versions = [each.name for each in DEBIANS_MAVEN_PLUGINS.glob(f"org/apache/maven/plugins/{name}/*.*")]
    latest = max(versions, key=lambda it: [int(n) for n in it.split(".") if n.isdigit()], default="")
    return f"<plugin><artifactId>{name}</artifactId><version>{latest}</version></plugin>"


POM = f"""<project>
  <modelVersion>4.0.0</modelVersion><groupId>corp</groupId><artifactId>shop</artifactId><version>1</version>
  <properties>
    <maven.compiler.source>11</maven.compiler.source><maven.compiler.target>11</maven.compiler.target>
  </properties>
  <dependencies>
    <dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version></dependency>
  </dependencies>
  <build><plugins>{plugin("resources")}{plugin("compiler")}{plugin("surefire")}</plugins></build>
</project>"""

CASES = {
    "pip": Case(
        (),
        {".config/pip/pip.conf": "[global]\nindex-url = http://me:hush@HOST/python\n"},
        PYTHON,
        "python -m venv .venv",
        ".venv/bin/pip install tiny && .venv/bin/pip freeze > requirements.txt",
        ".venv/bin/python -m unittest",
        "Ran 1 test",
    ),
    "uv": Case(
        ("uv",),
        {".config/uv/uv.toml": '[[index]]\nurl = "http://me:hush@HOST/python"\ndefault = true\n'},
        PYTHON | {"pyproject.toml": PYPROJECT},
        "uv sync",
        "uv add tiny",
        "uv run python -m unittest",
        "Ran 1 test",
    ),
    "poetry": Case(
        ("poetry",),
        {".config/pypoetry/config.toml": '[repositories.corp]\nurl = "URL/python"\n'},
        PYTHON | {"pyproject.toml": PYPROJECT + POETRY, "test_own.py": "import users_own\n"},
        'poetry install && touch "$(echo "$(poetry env info --path)"/lib/*/site-packages)/users_own.py"',
        "poetry add tiny",
        "poetry run python -m unittest",
        "Ran 1 test",
    ),
    "npm": Case(
        (), {".npmrc": NPMRC}, NODE, "npm install", "npm install @corp/tiny", "npm ci && npm test", "pass 1"
    ),
    "pnpm": Case(
        ("pnpm",),
        {".npmrc": NPMRC},
        NODE | {"own/package.json": '{"name": "own", "version": "1.0.0"}'},
        "pnpm add file:own",
        "pnpm add @corp/tiny",
        "pnpm install && pnpm test",
        "pass 1",
    ),
    "yarn": Case(
        ("yarn",),
        {".yarnrc.yml": YARNRC},
        NODE | {".gitignore": ".yarn\n.pnp.*\n", "yarn.lock": ""},
        "yarn install",
        "yarn add @corp/tiny",
        "yarn install && yarn test",
        "pass 1",
    ),
    "old-yarn": Case(
        ("old-yarn",),
        {".npmrc": NPMRC, ".yarnrc": 'registry "URL/public/"\ndisable-self-update-check true\n'},
        NODE,
        "yarn install",
        "yarn add @corp/tiny",
        "yarn test",
        "pass 1",
    ),
    "go": Case(
        ("go",),
        {".config/go/env": "GOPROXY=URL/go\nGOSUMDB=off\nGOTOOLCHAIN=local\nCGO_ENABLED=0\n"},
        {"go.mod": "module shop\n\ngo 1.21\n", "shop_test.go": GO_TEST},
        "true",
        "go get corp.example/tiny@v1.0.0",
        "go test -vet=off -v",
        "PASS: TestAnswer",
    ),
    "cargo": Case(
        ("cargo",),
        {".cargo/config.toml": CARGO},
        {
            "Cargo.toml": '[package]\nname = "shop"\nversion = "1.0.0"\nedition = "2021"\n',
            "src/lib.rs": "#[test]\nfn answer() { assert_eq!(tiny::ANSWER, 42); }\n",
            ".gitignore": "target\n",
        },
        "true",
        "cargo add tiny@1 && cargo fetch",
        "cargo test --lib",
        "1 passed",
    ),
    "maven": Case(
        (),
        {".m2/settings.xml": MAVEN},
        {"pom.xml": POM, "src/test/java/AnswerTest.java": JAVA_TEST, ".gitignore": "target\n"},
        "true",
        f"sed -i 's|</dependencies>|{TINY}&|' pom.xml",
        "mvn --batch-mode --lax-checksums test",
        "Tests run: 1, Failures: 0",
    ),
}
