"""Deleting a session whose clone holds ignored files."""

import pytest

from app.core.failures import Conflict


@pytest.fixture
def clone(project):
    project.user("printf '%s\\n' reports/ dist/ target/ '*.o' >> .gitignore; git commit -qam Ignore")
    return project.using(isolated=True)


def work(clone, script, turn=1):
    clone.run(script, turn=turn)
    clone.folder.finish_turn(turn, "Work")


@pytest.mark.parametrize(
    ("script", "named"),
    [
        ("mkdir -p reports/may; echo 1 | tee reports/a > reports/may/b", "reports/"),
        ("echo PORT=1 > .env", ".env"),
        ("mkdir dist; echo 1 > dist/survey.csv", "dist/"),
        ("mkdir venv; echo 1 > venv/key.secret", "venv/key.secret"),
        ("echo results >> .gitignore; mkdir results; echo 1 > results/a", "results/a"),
    ],
)
def test_a_runs_ignored_work_is_deleted_only_by_force(clone, script, named):
    work(clone, script)
    with pytest.raises(Conflict) as refusal:
        clone.folder.remove(False)
    assert f"in no commit: {named}. Copy what you need from {clone.folder.path}" in str(refusal.value)
    clone.folder.remove(True)
    assert not clone.folder.path.exists()


def test_ignored_work_that_is_too_large_for_a_snapshot_counts(clone):
    clone = clone.with_settings(snapshot_room=10_000)
    work(clone, "mkdir reports; seq 20000 > reports/a")
    with pytest.raises(Conflict, match="reports/"):
        clone.folder.remove(False)


def test_packages_caches_and_build_output_do_not_count(clone):
    folders = "node_modules/a .venv/lib .pytest_cache calc.egg-info dist build target"
    work(
        clone,
        f"touch package.json Cargo.toml calc.o; for it in {folders}; do mkdir -p $it; touch $it/a; done",
    )
    clone.folder.remove(False)
    assert not clone.folder.path.exists()


def test_what_only_setup_copy_and_checks_wrote_does_not_count(clone):
    clone.user("echo PORT=1 > .env")
    clone = clone.using(copy=(".env",), setup=("mkdir reports; echo 1 > reports/setup",))
    clone.run("true")
    assert clone.check("echo 2 | tee reports/setup > reports/check").passed
    clone.folder.finish_turn(1, "Work")
    clone.folder.remove(False)
    assert not clone.folder.path.exists()


@pytest.mark.parametrize("how", ["deleted", "rolled back"])
def test_ignored_work_that_is_gone_does_not_count(clone, how):
    work(clone, "mkdir reports; echo 1 > reports/a")
    if how == "deleted":
        (clone.folder.path / "reports/a").unlink()
    else:
        clone.folder.rollback(1, as_turn=2)
    clone.folder.remove(False)
    assert not clone.folder.path.exists()
