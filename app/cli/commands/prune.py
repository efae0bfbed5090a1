"""`prune`."""

import click

from app.cli.exit_codes import Exit
from app.core.text import count


@click.command()
@click.option(
    "--idle-days",
    type=click.FloatRange(0),
    metavar="N",
    help="How long a clone must have been idle. Default: 14.",
)
def prune(idle_days: float | None) -> None:
    """Free disk space. No history or work is removed.

    It frees the snapshots of deleted sessions, and the installed packages and caches of idle clones.
    Such a clone's next turn runs its setup again. The service does the same by itself, once an hour.
    """
    from app.cli.client.api import Api
    from app.cli.display import phrases
    from app.cli.display.screen import Screen

    pools, screen = Api.connect(start=True).post("/prune", idle_days=idle_days)["pools"], Screen()
    for pool in pools:
        lead, freed = f"{pool['pool']}: " if len(pools) > 1 else "", []
        if pool["snapshot_bytes"]:
            freed.append(f"{phrases.size(pool['snapshot_bytes'])} of snapshots that no session needs")
        if pool["package_bytes"]:
            clones = count(pool["clones"], "idle clone")
            freed.append(f"{phrases.size(pool['package_bytes'])} of packages and caches in {clones}")
        if freed or not pool["problems"]:
            screen.say(f"Freed {', and '.join(freed)}." if freed else "There was nothing to free.", lead=lead)
        for problem in pool["problems"]:
            screen.say(problem, "red", lead)
    if any(pool["problems"] for pool in pools):
        raise SystemExit(Exit.ERROR)
