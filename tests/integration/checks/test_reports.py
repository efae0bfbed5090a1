"""JUnit XML, and reports that are broken, huge or no files at all."""

import pytest

from tests.integration.checks.bench import statuses

REPORT = '"$AUTOPILOT_REPORTS/report.xml"'
PASS = '<testsuite><testcase name="adds"/></testsuite>'
XML = """<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testcase name="at the top"/>
  <testsuite name="Sums" failures="2" file="spec/sums.rb">
    <testcase name="adds"/>
    <testcase name="adds"><failure message="\x1b[31mnot 3\x1b[0m">at line 4</failure></testcase>
    <testcase classname="Other" name="raises" file="./spec/other.rb"><error/></testcase>
    <testcase name="waits"><skipped/></testcase>
  </testsuite>
</testsuites>"""
ENTITIES = "".join(f'<!ENTITY e{level + 1} "{f"&e{level};" * 10}">' for level in range(9))


def report_of(bench, content: bytes):
    (bench.root / "made.xml").write_bytes(content)
    return bench.check(f"cp made.xml {REPORT}")


@pytest.mark.parametrize(
    "content", [XML.encode(), XML.replace("\n", "\r\n").encode("utf-8-sig")], ids=["plain", "BOM and CRLF"]
)
def test_each_case_of_junit_xml_is_reported(bench, content):
    assert statuses(report_of(bench, content)) == {
        ("", "at the top"): "passed",
        ("spec/sums.rb", "Sums.adds"): "passed",
        ("spec/sums.rb", "Sums.adds #2"): "failed",
        ("spec/other.rb", "Other.raises"): "failed",
        ("spec/sums.rb", "Sums.waits"): "skipped",
    }


def test_a_failure_has_its_message_without_colour(bench):
    assert report_of(bench, XML.encode()).reports[0].tests[2].message == "not 3\nat line 4"


def test_a_failure_that_a_suite_only_counts_is_kept(bench):
    run = report_of(bench, b'<testsuite name="Sums" errors="1"><testcase name="adds"/></testsuite>')
    assert statuses(run) == {("", "Sums.adds"): "passed", ("", "Sums"): "failed"}


def test_xml_of_another_kind_is_passed_over(bench):
    assert report_of(bench, b'<coverage line-rate="1"/>').reports == ()


@pytest.mark.parametrize(
    "content",
    [
        "",
        PASS[:-5],
        "\0\1",
        f'<!DOCTYPE t [<!ENTITY e0 "ha">{ENTITIES}]><testsuite><testcase name="&e9;"/></testsuite>',
        '<!DOCTYPE t [<!ENTITY e SYSTEM "made.xml">]><testcase name="a">&e;</testcase>',
        "<testsuite>" * 100_000,
        f'<?xml version="1.0" encoding="none"?>{PASS}',
    ],
    ids=["empty", "cut", "binary", "bomb", "external", "deep", "encoding"],
)
def test_broken_xml_is_no_pass(bench, content):
    [report] = report_of(bench, content.encode()).reports
    assert report.ending == "vanished"
    assert report.problem.startswith("report.xml cannot be read")


@pytest.mark.parametrize(
    "command",
    [
        f"truncate -s 100M {REPORT}",
        f"mkfifo {REPORT}",
        f'ln -s "$PWD/pass.xml" {REPORT}',
        'ln -s "$PWD" "$AUTOPILOT_REPORTS/more"',
        'rmdir "$AUTOPILOT_REPORTS"; ln -s "$PWD" "$AUTOPILOT_REPORTS"',
        'cd "$AUTOPILOT_REPORTS"; seq 10001 | xargs touch',
        'rmdir "$AUTOPILOT_HOOKS/journals"',
        'mkfifo "$AUTOPILOT_HOOKS/journals/1-1.pytest"',
        'truncate -s 100M "$AUTOPILOT_HOOKS/journals/1-1.pytest"',
        """echo '{"end": "complete"' >"$AUTOPILOT_HOOKS/journals/1-1.pytest" """,
    ],
)
def test_a_report_that_cannot_be_read_is_no_pass(bench, command):
    bench.write({"pass.xml": PASS})
    run = bench.check(command)
    assert (run.exit_code, statuses(run), [each.ending for each in run.reports]) == (0, {}, ["vanished"])


def test_a_hundred_thousand_tests_are_all_read(bench):
    cases = '<testcase name="adds"/>' * 100_000
    assert len(statuses(report_of(bench, f"<testsuite>{cases}</testsuite>".encode()))) == 100_000


def test_a_long_message_is_cut(bench):
    content = f'<testcase name="adds"><failure>{"wrong " * 100_000}</failure></testcase>'
    assert 1_000 < len(report_of(bench, content.encode()).reports[0].tests[0].message) < 2_100
