"""`make bench`. Run it on a machine that is doing nothing else."""

import argparse
import resource
import tempfile
from pathlib import Path

from tests.benchmarks.calls import every_call
from tests.benchmarks.disk import goal_disk, sessions_disk
from tests.benchmarks.gate import gate, gated_turns
from tests.benchmarks.growing_project import growing_project
from tests.benchmarks.home_page import home_page
from tests.benchmarks.large_review import large_review
from tests.benchmarks.readers import readers
from tests.benchmarks.real_commits import real_commits
from tests.benchmarks.real_work import at_rest, cancel, large_repository, long_goal, recovery, start_up
from tests.benchmarks.report import report
from tests.benchmarks.scale import endurance, fan_out, in_flight, replay
from tests.benchmarks.shell_loop import shell_loop, time_in_checks
from tests.benchmarks.side_by_side import peers
from tests.benchmarks.split_goals import commits_as_subgoals, split_goal
from tests.support.servers import Postgres

SCALE = (in_flight, fan_out, replay, endurance)
DISK = (sessions_disk, goal_disk)
REAL_WORK = (shell_loop, time_in_checks, cancel, at_rest, large_repository, long_goal, recovery, start_up)
BENCHMARKS = {
    each.__name__: each
    for each in (
        peers,
        *SCALE,
        *REAL_WORK,
        *DISK,
        gate,
        gated_turns,
        home_page,
        report,
        growing_project,
        large_review,
        every_call,
        readers,
        real_commits,
        split_goal,
        commits_as_subgoals,
    )
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"some of: {', '.join(BENCHMARKS)}")
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    most_files = min(resource.getrlimit(resource.RLIMIT_NOFILE)[1], 65536)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with tempfile.TemporaryDirectory() as folder, Postgres(Path(folder)) as postgres:
        for name in options.names or BENCHMARKS:
            # Only the comparison needs PostgreSQL. The rest runs on the default, SQLite.
            server = postgres if name in ("peers", "every_call") else None
            for measure, result in BENCHMARKS[name](server, options.repeats):
                print(f"{measure}: {result}", flush=True)


main()
