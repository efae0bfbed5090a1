"""What the tests of crashes, outages and stops share."""

from tests.support.scripts import Act, Hold
from tests.support.service import processes_under

STUBBORN = (
    "setsid sh -c 'trap \"\" TERM; touch started; while :; do sleep 1; done' >/dev/null 2>&1 & sleep 600"
)


def busy_worker(service):
    """The worker whose agent is running."""
    agents = processes_under(service.root / "tools")
    return next(each for each in service.processes("worker") if set(each.children(True)) & set(agents))


def kill_workers(service):
    for worker in service.processes("worker"):
        worker.kill()


def started_run(service, **options):
    """A session whose agent has written a file and is now busy. Any further run ends at once."""
    held = Hold(Act())
    script = service.script(agent=[held, Act(shell="touch finished")])
    session = service.session(**options)
    turn = session.send("Build it.")
    held.reached()
    return script, held, session, turn


def readiness(service):
    response = service.http.get("/readyz")
    return response.status_code, response.json()["database"], response.json()["redis"]
