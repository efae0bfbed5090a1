"""`make chaos`: turns and goals under faults, on real processes, checked against the promises."""

import argparse
import shutil
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from random import Random

from tests.chaos.faults import Faults, schedule
from tests.chaos.run import play
from tests.support import faulty
from tests.support.model_server import ModelServer
from tests.support.servers import Postgres
from tests.support.service import Service, processes_under


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--database", choices=["sqlite", "postgres"], default="sqlite")
    parser.add_argument("--quick", action="store_true", help="about a minute")
    parser.add_argument("--without", choices=["fencing", "rescuer"], help="show that the checker can fail")
    options = parser.parse_args()
    turns, goals, splits, fault_count = (90, 10, 3, 10) if options.quick else (1000, 100, 30, 100)

    root, started = Path(tempfile.mkdtemp(prefix="autopilot-chaos-")), time.monotonic()
    with ExitStack() as stack:
        postgres = stack.enter_context(Postgres(root)) if options.database == "postgres" else None
        environ = {"AUTOPILOT_DATABASE_URL": postgres.new_database()} if postgres else {}
        model = stack.enter_context(ModelServer())
        service = Service(root, model, "workers = 3", environ=environ, command=faulty.COMMAND)
        if options.without:
            (service.home.path / f"no-{options.without}").touch()
        stack.enter_context(service)
        faults, names = (
            Faults(service, postgres, Random(options.seed)),
            schedule(fault_count, Random(options.seed)),
        )
        if options.without == "fencing":
            names += ["freeze_worker"] * 3  # only a worker that comes back can write out of turn
        print(f"Seed {options.seed} on {options.database}, with {dict(Counter(names))}", flush=True)
        patience_s = 20 if options.without == "rescuer" else 120
        sessions, found = play(
            service,
            options.seed,
            turns,
            goals,
            [getattr(faults, name) for name in names],
            patience_s=patience_s,
            belongings=faults.belongings,
            splits=splits,
        )
        outcomes = Counter(turn["outcome"] for session in sessions for turn in session.turns())
        all_goals = service.items("/goals")
        statuses = Counter(goal["status"] for goal in all_goals)
        subgoals = Counter(each["state"] for goal in all_goals for each in goal["subgoals"])
    found += [f"a process is left: {process.cmdline()}" for process in processes_under(root)]

    print(f"{outcomes.total()} turns {dict(outcomes)}\n{statuses.total()} goals {dict(statuses)}")
    print(f"{splits} split goals, with subgoals {dict(subgoals)}")
    writings = [each for folder in faults.belongings for each in folder.writings]
    sure = Counter(each.when for each in writings if each.plainly_theirs)
    print(f"{len(writings)} edits by users, of which with no program alive {dict(sure)}")
    print(f"Rollbacks {dict(sum((each.rollbacks for each in faults.belongings), Counter()))}")
    print(f"{len(found)} breaches in {time.monotonic() - started:.0f} s", *found[:60], sep="\n  ")
    if found:
        sys.exit(f"The service's folder and log are kept in {root}")
    shutil.rmtree(root)


main()
