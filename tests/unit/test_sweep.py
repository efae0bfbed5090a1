"""What becomes of build output that a run wrote."""

from app.workspace.snapshots.entries import Edit, Entry
from app.workspace.snapshots.sweep import sweep


def test_a_crate_that_a_run_built_is_made_older_than_its_source(tmp_path):
    path = "target/debug/.fingerprint/shop-1a2b/dep-lib-shop"
    (stamp := tmp_path / path).parent.mkdir(parents=True)
    stamp.touch()
    (source := tmp_path / "lib.rs").touch()
    sweep(tmp_path, [Edit(path, None, Entry(0o100644, digest="stamp", ignored=True))])
    assert stamp.stat().st_mtime < source.stat().st_mtime - 3600
