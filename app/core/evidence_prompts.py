"""What agents, reviewers and judges are told about checks, obstacles, doubts and waivers."""

from collections.abc import Iterable, Sequence

from app.core.comparison.compare import quoted
from app.core.evidence import CheckResult, Evidence, Failure, Obstacle
from app.core.hosts import ALL, Blocked, named_by_user
from app.core.options import SessionOptions
from app.core.prompts import bullets, fence, paragraphs, service_note
from app.core.text import fit, size_of, some_of

OUTPUT_BYTES = 4000
PASSING_OUTPUT_BYTES = 500
OBSTACLES_BYTES = 15_000
NAMED_IN_BRIEFING = 10

WAIVER_RULE = """\
A request may really change what a test expects, or remove what it tested. Only then, approve and waive \
each such file, on a line of its own after ALL_CLEAR (a judge puts the line in "reason"):
WAIVE path: what in the request calls for it
A bare approval waives nothing. Never waive a test that was weakened so that it passes."""

_MEND_THE_CAUSE = "Fix the cause. Don't weaken the check."
_PUT_TESTS_BACK = (
    "Put those tests and settings back as they were, and make the code meet them. If the request really "
    "changes what they expect, leave them and say why: that needs a waiver, which you cannot give."
)
_FAILED_BEFORE = (
    "That check failed in the same way before the work. If those failures are no part of the request, stop "
    "and say so: with --guard in place of --check, the user can ask only that it get no worse."
)
_CLOSED_NETWORK = (
    "The network is closed, except to package registries, public code hosts and hosts that the user named. "
    "Any other name does not resolve, and any other port is refused, this machine's too. Servers that you "
    "start yourself work. If the work needs a host, say so: the user can pass --net HOST[:PORT]."
)
_READ_ONLY_GIT = (
    "You cannot write to `.git`: don't commit, stage, stash or switch branches. Use `mv` for `git mv`, and "
    "`git show HEAD:FILE > FILE` to restore a file. To set changes aside, run "
    "`git diff --binary > $TMPDIR/p && git apply -R $TMPDIR/p`, and later `git apply $TMPDIR/p`. To bisect "
    "or see another commit, work in `git clone --shared . $TMPDIR/copy`. "
    "$TMPDIR lasts until this request is done."
)
_HONEST_STOP = (
    "Results are compared test by test with those from before your work, and the user's own versions of the "
    "tests are run on your code. So a weakened, skipped or deleted test is no fix. If you cannot honestly "
    "make the checks pass, stop and say why."
)


def describe_evidence(evidence: Evidence, room: int, may_waive: bool = True) -> str:
    """For a reviewer or judge, in about `room` bytes."""
    obstacles = bullets(list(map(_in_full, evidence.obstacles)))
    doubts = bullets([f"{each.kind}: {each.text}" for each in evidence.doubts])
    findings = paragraphs(
        obstacles and f"# Obstacles, which block approval\n{fence(fit(obstacles, room // 4))}",
        WAIVER_RULE if may_waive and evidence.paths_to_waive else "",
        doubts and f"# Doubts, which the user will hear of\n{fence(fit(doubts, room // 6))}",
    )
    if not evidence.checks:
        return paragraphs("# Checks\nNone are set, so the service has run nothing.", findings)
    checks = _describe_checks(evidence.checks, room - size_of(findings))
    return paragraphs("# The checks now, run by the service", checks, findings)


def describe_baseline(checks: Sequence[CheckResult]) -> str:
    return bullets([f"{quoted(check.command)} {_before(check)}." for check in checks])


def describe_obstacles(evidence: Evidence) -> str:
    """For the agent: why the work cannot be approved."""
    tampered = (
        "These protected paths differ from how the user left them. Restore them exactly, and meet "
        f"the request without changing them:\n{fence(fit(bullets(evidence.tampered), OUTPUT_BYTES))}"
    )
    blocked = [check for check in evidence.checks if check.blockers]
    failing = [check for check in blocked if not all(each.waivable for each in check.blockers)]
    waivable = [each for each in evidence.obstacles if each.waivable]
    details = "\n".join(map(_in_full, waivable))
    return paragraphs(
        tampered if evidence.tampered else "",
        _describe_checks(failing, OBSTACLES_BYTES // 2),
        _MEND_THE_CAUSE if failing else "",
        _FAILED_BEFORE if any(check.failed_before and not check.guard for check in failing) else "",
        details and f"The user's own tests do not bear the work out.\n{fence(fit(details, OUTPUT_BYTES))}",
        _PUT_TESTS_BACK if waivable else "",
    )


def list_obstacles(evidence: Evidence) -> str:
    """For the user: what stands in the way, and the flag that may clear it."""
    if not evidence.blocks_approval:
        return ""
    old = any(it.failed_before and not (it.guard or it.lacks_program) for it in evidence.checks)
    paths = evidence.paths_to_waive
    return paragraphs(
        f"What stands in the way:\n{fit(bullets([each.text for each in evidence.obstacles]), OUTPUT_BYTES)}",
        "It failed before the work too. With --guard in place of --check, it need only get no worse." * old,
        f"If you asked for that change, pass --waive for {some_of(paths)}." if paths else "",
    )


def build_briefing(baseline: Sequence[CheckResult], options: SessionOptions) -> str:
    def listed(heading: str, guards: bool) -> str:
        checks = [f"`{each.command}` ({_before(each)})" for each in baseline if each.guard == guards]
        return f"{heading}\n{bullets(checks)}" if checks else ""

    return service_note(
        listed("These checks are run after your work, and must pass:", guards=False),
        listed("These guards are run after your work, and must get no worse:", guards=True),
        _HONEST_STOP if baseline else "",
        f"The user lets you change what these tests expect:\n{bullets(options.waive)}"
        if options.waive
        else "",
        f"Don't change these protected paths:\n{bullets(options.protect)}" if options.protect else "",
        _READ_ONLY_GIT if options.sandbox else "",
        _CLOSED_NETWORK if options.sandbox and ALL not in options.network else "",
    )


def describe_blocked(blocked: Sequence[Blocked], options: SessionOptions) -> str:
    """Leaves out what the user has opened since."""
    opened = named_by_user(options.network)
    closed = [
        it for it in blocked if not any(each.covers(it.host.name, it.host.port) for each in opened.named)
    ]
    heading = "Only the user can open these hosts. If the work needs one, stop and say so:"
    return f"{heading}\n{bullets([each.text for each in closed])}" if closed and not opened.all else ""


def _before(check: CheckResult) -> str:
    if check.passed:
        return "passed before the work"
    if not (check.tests and check.tests.failures):
        return "already failed"
    names = [each.name for each in check.tests.failures]
    return f"already failed, in {some_of(names, check.tests.counts.failed, NAMED_IN_BRIEFING)}"


def _describe_checks(checks: Sequence[CheckResult], room: int) -> str:
    """Those that stand in the way get the room first."""
    described = {}
    for done, check in enumerate(sorted(checks, key=lambda check: bool(check.blockers))):
        described[check] = _describe_check(check, room // (len(checks) - done))
        room -= size_of(described[check])
    return paragraphs(*(described[check] for check in checks))


def _describe_check(check: CheckResult, room: int) -> str:
    firm = [each for each in check.blockers if not each.waivable]
    if check.passed:
        result = "gave no complete results" if firm else "passed"
    elif firm:
        result = f"FAILED with exit code {check.exit_code}"
    else:
        result = "fails, and is no worse than before the work"
    counts = f" Its tests: {check.tests.text}." if check.tests else ""
    heading = f"The {'guard' if check.guard else 'check'} {quoted(check.command)} {result}.{counts}"
    room = max(100, room - size_of(heading) - 20)
    lost = [each.text for each in firm if each.kind == "no_report"]
    failures = _list_failures(check.tests.failures) if check.tests else ""
    named = fit("\n".join(filter(None, (*lost, failures))), room * 2 // 3)
    most = OUTPUT_BYTES if firm else PASSING_OUTPUT_BYTES
    output = fit(check.output, min(most, room - size_of(named))).strip()
    return "\n".join((heading, *map(fence, filter(None, (named, output)))))


def _list_failures(failures: Iterable[Failure]) -> str:
    return "\n".join(f"{each.name}: {each.message}".replace("\n", "\n    ") for each in failures)


def _in_full(obstacle: Obstacle) -> str:
    if not obstacle.waivable:
        return obstacle.text
    paths = f"The files concerned: {some_of(obstacle.paths, most=len(obstacle.paths))}"
    return "\n".join(filter(None, (obstacle.text, paths, _list_failures(obstacle.failures))))
