"""Protected settings that are symbolic links, which no mount can cover."""

from pathlib import Path

import pytest

from tests.integration.workspace.crashes import killed_in_mid_run
from tests.integration.workspace.project import write

REPLACE = "rm .claude; mkdir .claude; echo planted > .claude/settings.json"


@pytest.fixture
def linked(plain):
    plain.user("mkdir shared; echo mine > shared/settings.json; ln -s shared .claude")
    plain.run("true")
    return plain


def set_aside(project):
    return [each.read_text() for each in project.root.glob(".claude.replaced-*/settings.json")]


def test_a_replaced_link_is_put_back_and_what_replaced_it_is_kept(linked):
    changes = linked.run(REPLACE, run=2)
    assert (linked.root / ".claude").readlink() == Path("shared")
    assert set_aside(linked) == ["planted\n"]
    assert [name.partition("-")[0] for name in changes.run.files] == [".claude.replaced"]


@pytest.mark.parametrize(
    "go_on",
    [
        lambda project: project.agent("true"),
        lambda project: project.folder.finish_turn(1, ""),
        lambda project: project.folder.remove(force=True),
    ],
    ids=["next run", "end of turn", "delete"],
)
def test_a_link_is_put_back_after_its_worker_was_killed(linked, go_on):
    killed_in_mid_run(linked, REPLACE)
    assert not (linked.root / ".claude").is_symlink()
    go_on(linked)
    assert (linked.root / ".claude/settings.json").read_text() == "mine\n"
    assert set_aside(linked) == ["planted\n"]


def test_a_link_that_the_user_removes_between_runs_stays_removed(linked):
    linked.user("rm .claude")
    linked.run("true", run=2)
    linked.folder.finish_turn(1, "")
    assert not list(linked.root.glob(".claude*"))


def test_putting_a_link_back_touches_nothing_outside_the_workspace(plain, home):
    write(home, {"other/hooks/mine": "kept"})
    plain.user("mkdir tools; ln -s /usr/share tools/hooks")
    swap = f"mv tools moved; ln -s {home}/other tools"
    plain.agent(swap, frozen=[plain.root / "tools/hooks"])
    assert [each.name for each in (home / "other").iterdir()] == ["hooks"]
    assert (home / "other/hooks/mine").read_text() == "kept"
