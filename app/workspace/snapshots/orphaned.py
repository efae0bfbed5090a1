"""Run by a program's reaper when the worker has died: takes the snapshot that the worker would have taken.

Without it, a file that both the program and later the user changed could not be split between them.
"""

import sys
from contextlib import suppress
from pathlib import Path

from app.workspace.snapshots.record import Overtaken
from app.workspace.snapshots.snapshotting import snapshot_programs_edits
from app.workspace.snapshots.store import open_store


def main(record: Path, name: str) -> None:
    with suppress(Overtaken), open_store(record) as snapshots:
        if snapshots.state.program and snapshots.state.program.name == name:
            snapshot_programs_edits(snapshots, just_ended=False)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
