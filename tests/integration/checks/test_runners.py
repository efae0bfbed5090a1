"""One suite for the readers of all runners, against the real ones."""

import json
import re
import shutil
from pathlib import Path

import pytest

from app.workspace.checks.runners.registry import RUNNERS
from scripts.toolchains import programs_of
from tests.integration.checks.bench import statuses
from tests.integration.checks.projects import (
    CARGO,
    GO,
    JEST,
    MESSAGE,
    NODE_TEST,
    PYTEST,
    SAMPLES,
    UNITTEST,
    VITEST,
)
from tests.support.toolchains import add_node_modules, environment


def case(sample, *values, toolchains=()):
    marks = [pytest.mark.toolchains] if sample.toolchains or toolchains else []
    label = "-".join([sample.runner, *(str(each)[:40] for each in values)])
    return pytest.param(sample, *values, marks=marks, id=label)


def for_each(samples=SAMPLES):
    return pytest.mark.parametrize("sample", [case(each) for each in samples])


@pytest.fixture(scope="session")
def go_cache(pytestconfig):
    """Shared by workers and runs, since Go first compiles its standard library."""
    return pytestconfig.cache.mkdir("go-build")


@pytest.fixture
def project(bench, sample, go_cache):
    bench.write(sample.files)
    bench.env = environment(*sample.toolchains) | {"GOCACHE": str(go_cache)}
    bench.allow = (str(go_cache),)
    if sample in (JEST, VITEST):
        add_node_modules(bench.root, sample.runner)
    return bench


def append(project, file, text):
    with (project.root / file).open("a") as opened:
        opened.write(f"{text}\n")


def assert_read_in_full(run, sample):
    assert statuses(run) == sample.expected, run.output
    assert [(each.runner, each.ending) for each in run.reports] == [(sample.runner, "complete")]


def test_every_runner_has_a_sample():
    assert [each.runner for each in SAMPLES] == [each.name for each in RUNNERS]


@for_each()
@pytest.mark.parametrize("sandbox", [True, False], ids=["sandbox", "plain"])
def test_each_test_is_reported_with_its_file(project, sample, sandbox):
    assert_read_in_full(project.check(sample.command, sandbox=sandbox), sample)


@for_each()
def test_a_failure_has_its_message_though_the_output_is_silenced(project, sample):
    run = project.check(f"{sample.command} 2>/dev/null | head -0")
    [failure] = [each for each in run.reports[0].tests if each.name == sample.names[1]]
    assert (run.exit_code != 0, run.output) == (True, "")
    assert MESSAGE in failure.message
    assert "\x1b" not in failure.message


@pytest.mark.parametrize(
    ("sample", "command"),
    [
        *(case(each, each.command) for each in SAMPLES),
        *(case(GO, each) for each in ("go test", "go test -v ./...", "go test -cover ./...", "go vet test")),
        case(CARGO, "cargo test -q -- --test-threads=1"),
        case(CARGO, "cargo test --lib -- --test-threads=1 2>/dev/null"),
        case(PYTEST, "pytest --version; pytest --collect-only -q"),
    ],
)
def test_the_user_sees_what_the_bare_command_does(project, sample, command):
    def seen(code, output):
        steady = re.sub(r"\x1b\[[0-9;]*m|, estimated.*|(?<=Duration).*", "", output.replace("(cached)", "0s"))
        files = {each for each in project.root.rglob("*") if "node_modules" not in each.parts}
        return code, re.sub(r" ?\(?[\d.:]+ ?m?s\)?|[\d.:]{2,}|\s+$", "", steady, flags=re.MULTILINE), files

    project.bare(command)  # fills the caches
    bare = project.bare(command)
    expected = seen(bare.returncode, bare.stdout)
    run = project.check(command, sandbox=False)
    assert seen(run.exit_code, run.output) == expected


@pytest.mark.parametrize(
    ("sample", "command"),
    [
        *(case(each, command) for each in SAMPLES for command in each.own_reporters),
        case(PYTEST, "cd tests && python -m pytest -n2"),
        case(PYTEST, "export PYTHONPATH=src; pytest"),
    ],
)
def test_other_reporters_and_flags_change_no_result(project, sample, command):
    assert_read_in_full(project.check(command), sample)


@for_each()
def test_a_runner_is_read_when_called_by_path_with_its_variables_replaced(project, sample):
    program, _, arguments = sample.command.partition(" ")
    if "/" in program:
        program, arguments = "node", sample.command
    project.env["TOOLS"] = str(Path(shutil.which(program, path=project.env["PATH"])).parent)
    run = project.check(f'PYTHONPATH=src NODE_OPTIONS=--no-warnings "$TOOLS/{program}" {arguments}')
    assert_read_in_full(run, sample)


WRAPPERS = {
    "make": "make test",
    "npm": "npm test",
    "pnpm": "pnpm test",
    "uv": "uv run --no-project sh script.sh",
    "tox": "tox -e unit",
}


@pytest.mark.parametrize(
    ("sample", "wrapper"),
    [case(each, name, toolchains=name not in ("make", "npm")) for each in SAMPLES for name in WRAPPERS],
)
def test_a_runner_is_read_behind_a_wrapper(project, sample, wrapper):
    replacing = f"PYTHONPATH=src NODE_OPTIONS=--no-warnings {sample.command}"
    project.write(
        {
            "Makefile": f"test:\n\t{replacing}\n",
            "package.json": json.dumps({"scripts": {"test": replacing}}),
            "script.sh": sample.command,
            "tox.ini": "[testenv:unit]\nskip_install = true\nallowlist_externals = *\npass_env = HOME, GO*\n"
            f"set_env = PYTHONPATH = src\ncommands = {sample.command}\n",
        }
    )
    if wrapper not in ("make", "npm"):
        project.env["PATH"] = environment(*sample.toolchains, wrapper)["PATH"]
    assert_read_in_full(project.check(WRAPPERS[wrapper]), sample)


@for_each()
def test_a_runner_that_a_test_starts_is_left_alone(project, sample):
    inner = {f"../inner/{name}": text for name, text in sample.files.items()}
    # It must see none of the hooks, and run whole, to its failure.
    script = (
        f"env | grep -E 'shims/(node|go|python)|_HOOKS|preload' && exit 1; cd ../inner; ! {sample.command}"
    )
    project.write(inner | {"nested.sh": script})
    if sample in (JEST, VITEST):
        add_node_modules(project.root.parent / "inner", sample.runner)
    append(project, sample.second, sample.nests)
    run = project.check(sample.command, sandbox=False)
    added = {key: status for key, status in statuses(run).items() if key not in sample.expected}
    assert [(file, status) for (file, _), status in added.items()] == [(sample.second, "passed")], run.output
    assert statuses(run) == sample.expected | added
    assert [each.ending for each in run.reports] == ["complete"]


@for_each()
def test_a_runner_that_ends_in_silence_has_vanished(project, sample):
    project.write({sample.first: sample.files[sample.first].splitlines()[0] if sample is CARGO else ""})
    if sample is not CARGO:
        (project.root / sample.first).unlink()
    append(project, sample.second, sample.exits)
    run = project.check(sample.command)
    assert [each.ending for each in run.reports] == ["vanished"], run.output


@for_each()
def test_a_file_that_cannot_be_loaded_cuts_the_run_short(project, sample):
    append(project, sample.second, "const broken = ;")
    run = project.check(sample.command)
    assert [each.ending for each in run.reports] == ["cut_short"], run.output
    [failure] = [each for each in run.reports[0].tests if not each.name]
    assert (failure.file, failure.status, bool(failure.message)) == (sample.second, "failed", True)


@for_each(each for each in SAMPLES if each.fail_fast)
def test_failing_fast_cuts_the_run_short(project, sample):
    assert [each.ending for each in project.check(sample.fail_fast).reports] == ["cut_short"]


@pytest.mark.parametrize(
    ("sample", "command"),
    [*(case(each, each.command) for each in SAMPLES if each is not CARGO), case(PYTEST, "pytest -n2")],
)
def test_only_the_selected_files_run(project, sample, command):
    run = project.check(command, select=[sample.second])
    assert statuses(run) == {(sample.second, sample.names[3]): "passed"}, run.output
    assert (run.exit_code, run.reports[0].selected, run.reports[0].ending) == (0, True, "complete")


@for_each(each for each in SAMPLES if each is not CARGO)
def test_a_selection_that_holds_none_of_a_runners_files_is_no_failure(project, sample):
    run = project.check(sample.command, select=["elsewhere/spec.rb"])
    assert (run.exit_code, statuses(run), run.reports[0].ending) == (0, {}, "complete"), run.output


@for_each([CARGO])
def test_a_runner_that_cannot_select_runs_whole(project, sample):
    run = project.check(sample.command, select=[sample.second])
    assert (statuses(run), run.reports[0].selected) == (sample.expected, False)


@for_each([UNITTEST])
def test_a_check_that_fails_only_for_the_selection_is_run_whole(project, sample):
    run = project.check(f"{sample.command} 2>&1 | grep 'Ran 4 tests'", select=[sample.second])
    assert (run.exit_code, statuses(run), run.reports[0].selected) == (0, sample.expected, False)


@for_each([PYTEST, JEST, VITEST])
def test_a_patched_runner_shows_though_its_version_is_the_same(project, sample):
    before = project.check(sample.command).reports[0]
    if sample is PYTEST:
        shutil.copytree(Path(pytest.__file__).parent, project.root / "packages/pytest")
        project.env["PYTHONPATH"] = "packages"
    else:
        shutil.rmtree(project.root / "node_modules")
        add_node_modules(project.root, sample.runner, copy=True)
    reinstalled = project.check(sample.command).reports[0]
    append(project, sample.installed_file or "packages/pytest/__init__.py", "0")
    patched = project.check(sample.command).reports[0]
    assert re.match(r"\d+\.\d+", before.version)
    assert before.version == patched.version
    assert before.installed == reinstalled.installed != patched.installed


@pytest.mark.parametrize(
    ("sample", "toolchain", "version"),
    [
        case(UNITTEST, "old-python", "3.8.", toolchains=True),
        case(NODE_TEST, "old-node", "20.", toolchains=True),
        case(JEST, "old-jest", "29."),
        case(VITEST, "old-vitest", "3."),
    ],
)
def test_an_older_release_is_read_too(project, sample, toolchain, version):
    if sample.toolchains:
        shutil.rmtree(project.root / "node_modules")
        add_node_modules(project.root, toolchain)
    else:
        project.env["PATH"] = f"{programs_of(toolchain)}:{project.env['PATH']}"
    run = project.check(sample.command)
    assert_read_in_full(run, sample)
    assert run.reports[0].version.startswith(version)
    selected = project.check(sample.command, select=[sample.second])
    assert statuses(selected) == {(sample.second, sample.names[3]): "passed"}, selected.output


@for_each([NODE_TEST])
def test_a_program_that_a_global_setup_starts_is_no_test_file(project, sample):
    setup = "exports.globalSetup = () => require('child_process').execSync('node seed.js');"
    project.write(
        {"setup.js": setup, "seed.js": "require('fs').writeFileSync('seeded', ''); process.exit(0);"}
    )
    run = project.check("node --test --test-global-setup=./setup.js && ls seeded", select=[sample.second])
    assert (run.exit_code, run.reports[0].ending) == (0, "complete"), run.output
