"""The paths that no snapshot holds, in words."""

from collections.abc import Iterator

from app.cli.client.api import Json

_WHY = {"large": "above snapshot_room", "unreadable": "unreadable", "changing": "changes as it is read"}


def unkept_lines(frame: Json) -> Iterator[str]:
    paths = frame["paths"]
    for each in paths:
        access = "read-only for the agent" if each["read_only"] else "the agent can change it"
        yield f"{each['path']} ({_WHY[each['why']]}): {access}"
    if more := frame["count"] - len(paths):
        yield f"and {more:,} more"
    if any(each["read_only"] for each in paths):
        yield "`--allow PATH` opens one all the same."
