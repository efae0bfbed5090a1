"""What is asked of work that makes a failing test pass, beyond its test files and settings."""

import json

import pytest

from app.core.comparison.aids import with_aids
from app.core.comparison.compare import compare
from app.core.comparison.difference import Difference
from app.core.comparison.embedded import keeps_embedded_tests
from app.core.comparison.manifests import with_old_runner_settings
from app.core.comparison.roles import classify
from app.core.comparison.work import ChangedFile, Work
from app.core.test_results import CheckRun, RunnerReport
from app.core.test_results import TestResult as Result

RUST = """\
#[cfg(test)]
use std::fmt;

/// ```
/// assert_eq!(f(), 1);
/// ```
fn f() -> u8 { 0 }

#[cfg(test)]
mod tests {
    #[test]
    fn one() {
        assert_eq!(f(), 2);
    }
}

fn g() -> u8 { 0 }
"""
PYTHON = 'def f():\n    """\n    >>> f()\n    1\n    """\n    return 0\n'
VITEST = 'const f = 0;\nif (import.meta.vitest) {\n  test("f", () => expect(f).toBe(1));\n}\n'
READS_DATA = {"tests/test_a.py": 'def test_a():\n    assert open("rows/a.json")\n'}
USES_HELPER = {"tests/test_a.py": "import lib\ndef test_a():\n    lib.f()\n"}
PLUGIN = ".venv/site-packages/pytest_x-1.0.dist-info/entry_points.txt"


def role_of(path, before, after, others):
    files, file = others | {path: after}, classify(path, before, after, [], ())
    work = Work({path: file}, lambda it: (before or "") if it == path else files[it])
    return with_aids(work, list(files), files.get, ()).files[path].role


def package(**imports):
    return json.dumps({"imports": imports})


@pytest.mark.parametrize(
    ("text", "old", "new", "kept"),
    [
        (RUST, "{ 0 }", "{ 1 }", True),
        (RUST, "\n", "\r\n", True),
        (RUST, "    }\n", "    }\n    #[test]\n    fn two() {\n    }\n", True),
        (RUST, "f(), 2", "f(), 0", False),
        (RUST, "    fn one", "    #[should_panic]\n    fn one", False),
        (RUST, "```\n/// assert", "```no_run\n/// assert", False),
        (PYTHON, "return 0", "return 1", True),
        (PYTHON, "    1\n", "    1\n    >>> f() + 1\n    2\n", True),
        (PYTHON, "    1\n", "    0\n", False),
        (VITEST, "f = 0", "f = 1", True),
        (VITEST, "toBe(1)", "toBe(0)", False),
    ],
)
def test_tests_inside_source_are_told_from_the_code_around_them(text, old, new, kept):
    assert old in text
    assert keeps_embedded_tests(text, text.replace(old, new)) is kept


@pytest.mark.parametrize(
    ("before", "waived", "paths"),
    [("failed", False, [("src/lib.rs",)]), ("failed", True, []), ("passed", False, [])],
)
def test_a_changed_test_inside_source_needs_a_waiver_only_if_it_counts_as_fixed(before, waived, paths):
    runs = (
        CheckRun("cargo test", 0, "", (RunnerReport("cargo", (Result("src/lib.rs", "one", status),)),))
        for status in (before, "passed")
    )
    file = classify("src/lib.rs", RUST, RUST.replace("f(), 2", "f(), 0"), [], ())
    compared = compare(Difference(*runs, Work({file.path: file})), waived=lambda _: waived)
    assert [each.paths for each in compared.result.obstacles] == paths


@pytest.mark.parametrize(
    ("path", "before", "others", "role"),
    [
        ("rows/a.json", "1", READS_DATA, "support"),
        ("rows/a.json", "1", READS_DATA | {"README.md": "See rows/a.json"}, "support"),
        ("rows/a.json", "1", READS_DATA | {"app.py": 'open("rows/a.json")'}, "source"),
        ("rows/a.json", "1", READS_DATA | {"app.py": 'listdir("rows")'}, "source"),
        ("rows/a.json", None, READS_DATA, "source"),
        ("rows/a.json", "1", {}, "source"),
        ("lib.py", "def assert_equal(a, b): ...", USES_HELPER, "support"),
        ("lib.py", "def assert_equal(a, b): ...", USES_HELPER | {"app.py": "import lib"}, "source"),
        ("lib.py", "def f(a):\n    assert a", USES_HELPER, "source"),
        ("more.js", "expect.extend({})", {"package.json": '{"jest": {"setup": "./more.js"}}'}, "support"),
        ("more.js", "expect.extend({})", {"package.json": '{"main": "./more.js"}'}, "source"),
        ("build.rs", None, {}, "settings"),
        ("src/build.rs", None, {}, "source"),
        ("babel.config.js", None, {}, "settings"),
        ("tests/test_patch.py", None, {}, "test"),
        ("tests/helpers.py", None, {}, "support"),
    ],
)
def test_what_serves_the_tests_alone_is_on_their_side(path, before, others, role):
    assert role_of(path, before, "2", others) == role


@pytest.mark.parametrize(("new", "role"), [(package(a="c"), "settings"), (package(a="a", b="b"), "source")])
def test_only_a_redirected_import_is_a_setting(new, role):
    assert role_of("package.json", package(a="a"), new, {}) == role


def test_old_imports_are_put_back_and_new_ones_stay():
    joined = with_old_runner_settings("package.json", package(a="a"), package(a="c", b="b"), ())
    assert json.loads(joined)["imports"] == {"a": "a", "b": "b"}


@pytest.mark.parametrize(("listed", "role"), [("six", "settings"), ("Pytest-X>=1", "installed")])
def test_a_new_plugin_is_a_setting_unless_the_project_lists_it(listed, role):
    work = Work({PLUGIN: ChangedFile(PLUGIN, "installed", "added")})
    assert with_aids(work, ["requirements.txt"], lambda _: listed, ()).files[PLUGIN].role == role
