"""The same small project for each runner: in one file a pass, a failure and a skip, and in another a pass."""

from dataclasses import dataclass, field, replace

MESSAGE = "the sum is wrong"


@dataclass(frozen=True)
class Sample:
    runner: str
    command: str
    files: dict[str, str]
    first: str  # the file with three tests
    second: str
    names: tuple[str, str, str, str]  # of the pass, the failure, the skip, and the second file's pass
    exits: str  # code for the end of the second file, which ends the process with 0 before its tests are over
    nests: str  # a test for the end of the second file, which runs `sh nested.sh` and needs it to succeed
    fail_fast: str = ""
    own_reporters: tuple[str, ...] = ()
    toolchains: tuple[str, ...] = ()
    installed_file: str = ""
    extra: dict[tuple[str, str], str] = field(default_factory=dict)

    @property
    def expected(self) -> dict[tuple[str, str], str]:
        files = (self.first, self.first, self.first, self.second)
        keys = zip(files, self.names, strict=True)
        return dict(zip(keys, ("passed", "failed", "skipped", "passed"), strict=True)) | self.extra


PYTEST = Sample(
    "pytest",
    "pytest",
    {
        "tests/test_a.py": f"""import pytest
def test_passes(): pass
def test_fails(): assert 1 == 2, "\\x1b[31m{MESSAGE}\\x1b[0m"
@pytest.mark.xfail
def test_skipped(): assert False
""",
        "tests/test_b.py": "def test_other(): pass\n",
    },
    "tests/test_a.py",
    "tests/test_b.py",
    ("test_passes", "test_fails", "test_skipped", "test_other"),
    exits="import os; os._exit(0)",
    nests="def test_nests():\n    import subprocess; subprocess.run(['sh', 'nested.sh'], check=True)",
    fail_fast="pytest -x",
    own_reporters=("pytest -p no:terminal", 'pytest -q --junitxml="$AUTOPILOT_REPORTS/own.xml"'),
)

UNITTEST = Sample(
    "unittest",
    "python -m unittest",
    {
        "tests/__init__.py": "",
        "tests/test_a.py": f"""import unittest
class A(unittest.TestCase):
    def test_passes(self): pass
    def test_fails(self):
        for number in (1, 2):
            with self.subTest(number): self.assertEqual(number, 2, "{MESSAGE}")
    @unittest.skip("later")
    def test_skipped(self): pass
""",
        "tests/test_b.py": "import unittest\nclass B(unittest.TestCase):\n    def test_other(self): pass\n",
    },
    "tests/test_a.py",
    "tests/test_b.py",
    ("A.test_passes", "A.test_fails", "A.test_skipped", "B.test_other"),
    exits="import os; os._exit(0)",
    nests="    def test_nests(self): import subprocess; subprocess.run(['sh', 'nested.sh'], check=True)",
    fail_fast="python -m unittest -f",
    own_reporters=(
        "python -m unittest -vb",
        """python -c 'import unittest as u; r = u.TextTestRunner(resultclass=lambda *_, **__: u.TestResult())
exit(not r.run(u.TestLoader().discover(".")).wasSuccessful())'""",
    ),
)


def _javascript(header: str) -> dict[str, str]:
    first = f"""describe('sums', () => {{
  it('passes', () => {{}});
  it('fails', () => {{ throw new Error('\\x1b[31m{MESSAGE}\\x1b[0m'); }});
  it.skip('skipped', () => {{}});
}});
"""
    second = "it('other', () => {});\n"
    return {"package.json": "{}", "a.test.js": header + first, "b.test.js": header + second}


NODE_TEST = Sample(
    "node:test",
    "node --test",
    _javascript("const { describe, it } = require('node:test');\n"),
    "a.test.js",
    "b.test.js",
    ("sums > passes", "sums > fails", "sums > skipped", "other"),
    exits="process.exit(0);",
    # Node marks the processes of its tests, and runs no tests of its own below one.
    nests="it('nests', () => {\n"
    "  require('child_process').execSync('env -u NODE_TEST_CONTEXT sh nested.sh');\n});",
    own_reporters=("node --test --test-reporter=dot", "NODE_OPTIONS=--test-reporter=junit node --test"),
)

JEST = replace(
    NODE_TEST,
    runner="jest",
    command="node_modules/.bin/jest -i",
    files=_javascript(""),
    fail_fast="node_modules/.bin/jest -i --bail --no-cache",
    own_reporters=(
        "npx jest --reporters=summary -w2",
        "NODE_OPTIONS=--experimental-vm-modules npx jest --json --silent",
    ),
    toolchains=("jest",),
    installed_file="node_modules/jest-circus/build/index.js",
)

VITEST = replace(
    NODE_TEST,
    runner="vitest",
    command="node_modules/.bin/vitest --no-file-parallelism",
    files=_javascript("import { describe, it } from 'vitest';\n"),
    exits="process.kill(process.ppid, 'SIGKILL');",  # it turns process.exit into an error
    nests="it('nests', () => { require('child_process').execSync('sh nested.sh'); }, 60000);",
    fail_fast="node_modules/.bin/vitest --bail=1",
    own_reporters=("npx vitest run --reporter=json", "npx vitest run --pool=threads --reporter=dot"),
    toolchains=("vitest",),
    installed_file="node_modules/vitest/dist/index.js",
)

GO = Sample(
    "go test",
    "go test ./...",
    {
        "go.mod": "module example.com/calc\n\ngo 1.22\n",
        "a_test.go": f"""package calc
import ("fmt"; "testing")
func TestPasses(t *testing.T) {{ t.Log("unseen"); fmt.Println("seen") }}
func TestFails(t *testing.T) {{
    t.Log("two\\nlines")
    t.Run("good", func(t *testing.T) {{}})
    t.Run("bad", func(t *testing.T) {{ t.Error("in a subtest") }})
    t.Error("{MESSAGE}")
}}
func TestSkipped(t *testing.T) {{ t.Skip("later") }}
""",
        "sub/b_test.go": """package sub
import ("os"; "os/exec"; "testing")
var _, _ = os.Exit, exec.Command
func TestOther(t *testing.T) {}
""",
        "untested/c.go": "package untested\n",
    },
    "a_test.go",
    "sub/b_test.go",
    ("TestPasses", "TestFails", "TestSkipped", "TestOther"),
    exits="func init() { os.Exit(0) }",
    nests="""func TestNests(t *testing.T) {
    nested := exec.Command("sh", "nested.sh"); nested.Dir, nested.Stdout = "..", os.Stdout
    if nested.Run() != nil { t.Fail() }
}""",
    fail_fast="go test -failfast ./...",
    own_reporters=("go test -json ./...", "GOFLAGS=-v go test -count 2 ./...", "cd sub; go -C .. test ./..."),
    toolchains=("go",),
    extra={("a_test.go", "TestFails/good"): "passed", ("a_test.go", "TestFails/bad"): "failed"},
)

CARGO = Sample(
    "cargo test",
    "cargo test --no-fail-fast -- --test-threads=1",
    {
        "Cargo.toml": '[package]\nname = "calc"\nedition = "2021"\n[lib]\ndoctest = false\n',
        "src/lib.rs": "mod a;\n",
        "src/a.rs": f"""#[test] #[should_panic] fn passes() {{ panic!() }}
#[test] fn fails() {{ panic!("{MESSAGE}") }}
#[test] #[ignore = "later"] fn skipped() {{}}
""",
        "tests/b.rs": "#[test] fn other() {}\n",
    },
    "src/a.rs",
    "tests/b.rs",
    ("a::passes", "a::fails", "a::skipped", "other"),
    exits="#[test] fn exits() { std::process::exit(0) }",
    nests="""#[test] fn nests() {
    assert!(std::process::Command::new("sh").arg("nested.sh").status().unwrap().success())
}""",
    fail_fast="cargo test",
    own_reporters=(
        "cargo test -q --no-fail-fast",
        "cargo t -v --no-fail-fast -- --format terse 2>/dev/null",
        "cargo test --color always --no-fail-fast -- --nocapture --test-threads=1",
    ),
    toolchains=("cargo",),
)

SAMPLES = (PYTEST, UNITTEST, NODE_TEST, JEST, VITEST, GO, CARGO)
