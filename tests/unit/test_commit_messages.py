import pytest

from app.cli.forges import Project
from app.core.commits.message import CommitMessage, Task, compose, split_message
from app.core.commits.style import Log, branch_name
from app.core.review.changes import FileChange


def message(request, account="Done.", log=(), path="src/url.py"):
    return compose([Task(request, account)], [FileChange(path, "changed", {})], Log(log, log))


@pytest.mark.parametrize(
    ("request_", "account", "subject"),
    [
        ("Hi, could you please add a slugify helper?", "", "Add a slugify helper"),
        ("Hey there! I'd like you to rename `foo` to `bar`, thanks.", "", "Rename foo to bar"),
        ("We need a --quiet flag", "", "Add a --quiet flag"),
        ("parse() should reject empty input", "", "Make parse() reject empty input"),
        ("Support IPv6 hosts and add tests for it", "", "Support IPv6 hosts"),
        ("Fix the failing test", "I've fixed the sign in add. All tests pass.", "Fix the sign in add"),
        ("Make the tests pass", "`add` now returns the sum.", "Make add return the sum"),
        ("The parser crashes on tabs. Can you fix it?", "Done.", "Fix bug where the parser crashes on tabs"),
        ("# Drop Python 2\r\n\r\n```\r\nadd this\r\n```", "", "Drop Python 2"),
        ("Add a property for the room left", "I added a `free` property.", "Add a free property"),
        (
            "Add a property for the room left",
            "I removed the import of `os`.",
            "Add a property for the room left",
        ),
        ("Both have an else. Simplify them.", "Removed the else from `key`.", "Remove the else from key"),
        ("trimSlash breaks on fragments", "I updated it to keep them.", "Update trimSlash to keep them"),
        (
            "Help is cut. It should wrap anyway.",
            "The help now wraps long lines.",
            "Make the help wrap long lines",
        ),
        ("speed up the lexer, it takes 4s", "", "Speed up the lexer"),
        ("Fix it", "FAILED test_a.py::test_b - oops\nI removed the prefix.", "Remove the prefix"),
        ("Bitte den Fehler beheben", "Erledigt.", "Update url.py"),
        ("Add a cache [skip ci]", "", "Add a cache"),
        (
            "Add a timeout option to the client so that a slow server cannot hang the whole import job",
            "",
            "Add a timeout option to the client",
        ),
    ],
)
def test_a_subject_says_what_changes(request_, account, subject):
    assert message(request_, account).subject == subject


@pytest.mark.parametrize(
    ("log", "subject"),
    [
        (("Drop the old parser", "Bump x from 1 to 2"), "Reject empty input"),
        (("Dropped the old parser.", "Added a flag."), "Rejected empty input."),
        (("feat: add a flag", "docs: mend a typo"), "fix: reject empty input"),
        (("feat(url): add a flag", "chore(deps): update x"), "fix(url): reject empty input"),
        (("net/url: speed up escaping",), "net/url: reject empty input"),
        (("ABC-12: Add a flag",), "Reject empty input"),
    ],
)
def test_a_subject_follows_the_log(log, subject):
    assert message("Reject empty input", log=log).subject == subject


def test_a_change_to_documents_alone_has_that_type():
    made = message("Document the retry option, thanks", log=("fix: close the socket",), path="README.md")
    assert made.subject == "docs: document the retry option"


def test_the_body_keeps_reasons_but_no_talk():
    request = "Hi! Exports hang on slow servers. Could you add a timeout? Don't touch the docs."
    account = "I added a timeout. It defaults to 30 seconds. All 12 tests pass. Anything else?"
    assert message(request, account).body == "Exports hang on slow servers. It defaults to 30 seconds."


def test_a_reason_that_does_not_fit_the_subject_opens_the_body():
    made = message("Document that caches are not thread-safe, since people keep opening issues about races.")
    assert made.text == "Document that caches are not thread-safe\n\nPeople keep opening issues about races."


def test_later_tasks_are_listed():
    made = compose([Task("Add a cache", ""), Task("Now also document the cache", "")], [], Log())
    assert made == CommitMessage("Add a cache", "- Document the cache")


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (
            "Check the docs.\n\nCOMMIT: Add x\n\nIt was missing.",
            ("Check the docs.", CommitMessage("Add x", "It was missing.")),
        ),
        ("**COMMIT:** `Add x`\r\n\r\nSigned-off-by: Bo <bo@example.com>", ("", CommitMessage("Add x"))),
        ("COMMIT: <subject>", ("", None)),
        ("It looks fine.", ("It looks fine.", None)),
    ],
)
def test_a_models_message_is_split_from_its_remarks(reply, expected):
    assert split_message(reply) == expected


@pytest.mark.parametrize(
    ("subject", "existing", "name"),
    [
        ("Add a slugify() helper", (), "add-slugify-helper"),
        ("Add a slugify() helper", ("add-slugify-helper",), "add-slugify-helper-2"),
        ("feat(url): add a helper", ("feature/x",), "feature/add-helper"),
        ("Fix the café's menu", ("fix/x",), "fix/cafes-menu"),
        (
            "Reject negative sizes in the constructor of every cache class",
            (),
            "reject-negative-sizes-in-constructor",
        ),
        ("…", (), "change"),
    ],
)
def test_a_branch_is_named_after_the_subject(subject, existing, name):
    assert branch_name(subject, existing) == name


@pytest.mark.parametrize(
    ("url", "page"),
    [
        ("git@example.com:team/calc.git", "https://example.com/team/calc"),
        ("ssh://git@example.com:2222/a/b/calc", "https://example.com/a/b/calc"),
        ("https://ada:secret@example.com:8443/team/calc.git/", "https://example.com:8443/team/calc"),
        ("/srv/git/calc.git", None),
        ("file:///srv/git/calc.git", None),
    ],
)
def test_a_remotes_page_is_found_from_its_url(url, page):
    project = Project.at(url)
    assert (project and project.url) == page
