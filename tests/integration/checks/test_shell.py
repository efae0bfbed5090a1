"""The shell that checks run in."""

import pytest

from app.workspace.checks.shell import TIMED_OUT

FAILS_LATE = "(seq 100000; exit 3)"


@pytest.mark.parametrize(
    ("command", "code"),
    [
        ("(exit 3) | tail", 3),
        ("(exit 3) 2>&1 | tail -20 && true", 3),
        ("(exit 3) |& tee /dev/null | tail", 3),
        ("true; (exit 3) |\n  tail # a | comment", 3),
        ("true | (exit 4)", 4),
        ("set -eu; (exit 3) | cat; true", 3),
        ("{ (exit 3) | cat; } | cat", 3),
        ("for each in 1 2; do (exit 3) | cat; done", 3),
        ("for each in 1; do (exit 3); done | cat", 3),
        ("if (exit 3) | cat; then exit 0; else exit 5; fi", 5),
        ("case a in b | a) (exit 3) | cat ;; esac", 3),
        ("tests() { (exit 3) | cat; }; tests", 3),
        ("function tests { (exit 3) | cat; }; tests", 3),
        ('output="$( (exit 3) | cat)"', 3),
        ("sh <<'END' | cat\nexit 3 # it's | text\nEND", 3),
        ("(exit 3) | cat || true", 0),
        (f"{FAILS_LATE} | head -1", 3),
        (f"{FAILS_LATE} | sed 1q | cat", 3),
        ("python -c 'for n in range(100000): print(n)' | head -1", 0),
        ("yes | head -1", 0),
        ("true | grep FAILED | tail", 0),
        ("(exit 3) | grep FAILED | tail", 3),
        ("(echo found; exit 3) | grep found", 0),
        ("(echo found; exit 3) | LC_ALL=C /bin/grep -q found", 0),
        ("true | grep found", 1),
        ("! (echo FAILED; exit 3) | grep FAILED", 1),
        ("! (exit 3) | cat", 1),
        ("! false | cat || (exit 3) | cat", 3),
        ("(exit 3) | (exit 4); exit ${PIPESTATUS[1]}", 4),
        ("echo 'open | quote", 2),
    ],
)
def test_a_pipe_hides_no_failure(bench, command, code):
    run = bench.check(command, sandbox=False)
    assert run.exit_code == code, run.output


@pytest.mark.parametrize(
    "command",
    [
        """echo 'a | b' "c | $(echo d | tr d e)" f\\|g $'h\\'|i' `echo j | cat` | cat""",
        "echo $((1 | 2)) ${missing:-a|b} $# ${#}; ((1 | 0)) && echo yes",
        "[[ b =~ ^(a|b)$ ]] && echo ${BASH_REMATCH[1]} | cat",
        "cat <<-A <<<done | cat\n\tx | y\n\tA\necho z | cat",
        "cat <(echo a | cat) | while read -r line; do echo done $line; done",
        "list=(a 'b|c'); echo ${list[1]} >| out; cat out | wc -c",
        "echo a | { cat; echo fi; } 2>&1 | (cat) ; echo x y; echo $_",
        "case x in (x|y) echo a | cat;& *) echo b | cat\nesac",
        "while echo a | false; do :; done; if { true; } then echo b | cat; fi",
        "echo é | cat & wait",
        "no-such-program; command -v poetry-of-none",
    ],
)
def test_a_command_prints_what_it_would_in_plain_bash(bench, command):
    assert bench.check(command, sandbox=False).output == bench.bare(command).stdout


def test_a_file_can_be_sourced(bench):
    bench.write({"env.sh": "export ANSWER=42\n"})
    assert bench.check("source ./env.sh && printenv ANSWER").output == "42\n"


def test_programs_are_told_that_nobody_watches(bench):
    assert bench.check("printenv CI NO_COLOR").output == "true\n1\n"


def test_the_sessions_variables_outrank_that(bench):
    bench.env["CI"] = ""
    assert bench.check("printenv CI").output == "\n"


def test_colour_is_removed_from_the_output(bench):
    assert bench.check(r"printf '\033[1;31mred\033[0m'").output == "red"


def test_a_program_that_is_missing_gets_no_shim(bench):
    bench.write({"bin/python": ""})
    assert bench.check("PATH=$PWD/bin; command -v node").exit_code == 1


def test_a_version_manager_that_searches_path_again_is_not_called_for_ever(bench):
    bench.write({"manager/node": '#!/bin/bash\nPATH=${PATH/"$PWD/manager:"} exec node "$@"\n'})
    (bench.root / "manager/node").chmod(0o755)
    assert bench.check("PATH=$PWD/manager:$PATH; node -p 6*7", timeout_s=20).output == "42\n"


def test_the_projects_own_sitecustomize_still_runs(bench):
    bench.write({"site/sitecustomize.py": "print('mine')"})
    assert bench.check("PYTHONPATH=site python -c pass").output == "mine\n"


def test_nothing_is_left_in_the_scratch_folder_after_a_timeout(bench):
    assert bench.check("sleep 60", timeout_s=0.3).exit_code == TIMED_OUT
    assert not list(bench.scratch.iterdir())


def test_a_node_that_may_touch_no_file_still_runs(bench):
    assert bench.check("node --permission -p 6*7").output == "42\n"


def test_a_build_that_records_where_python_is_gets_the_real_one(bench):
    bench.write({"configure": "#!/bin/sh\ncommand -v python3\n"})
    (bench.root / "configure").chmod(0o755)
    assert bench.check("./configure").output == bench.bare("./configure").stdout
