"""A split goal's subgoals on the screen: a line for each piece of news, and a table of how they stand."""

from collections.abc import Sequence

from rich.text import Text

from app.cli.client.api import Json
from app.cli.display.inert import one_line
from app.cli.display.screen import Screen
from app.core.subgoals import STOPPED_SHORT, UNDER_WAY, title_of
from app.core.text import count

STYLES = {
    **dict.fromkeys(UNDER_WAY, "blue"),
    **dict.fromkeys(("asks", "paused"), "yellow"),
    "landed": "green",
    "stopped": "red",
}
LIVE_ROWS = 12
REASON_LINES = 6


class FamilyTeller:
    def __init__(self, screen: Screen, goal: Json | None) -> None:
        self._screen = screen
        self._rows: dict[int, Json] = {}
        self.note_goal(goal)

    def note_goal(self, goal: Json | None) -> None:
        self._rows = {each["number"]: each for each in (goal or {}).get("subgoals", ())}

    def tell(self, subgoal: Json) -> None:
        """A subgoal that is met, or landing, shows only in the live rows."""
        before, state = self._rows.get(subgoal["number"], {}), subgoal["state"]
        self._rows = self._rows | {subgoal["number"]: subgoal}  # another thread draws from it
        if state in ("ready", "landing") or state == before.get("state"):
            return
        self._screen.print([self._screen.fitted(row_of(subgoal))])
        if subgoal["reason"]:
            reason = "\n".join(subgoal["reason"].strip().splitlines()[:REASON_LINES])
            self._screen.say(reason, "yellow", " " * 5)
        if state == "asks":
            self._screen.commands(f'autopilot reply -s {subgoal["session_id"][:8]} "ANSWER"')

    def live_rows(self) -> list[Text]:
        """Those that are under way or need the user, until all have landed."""
        rows = list(self._rows.values())
        shown = [each for each in rows if each["state"] in (*UNDER_WAY, *STOPPED_SHORT)]
        if not shown:
            return []
        lines = (Text(), Text(progress_of(rows), "bold"), *map(row_of, shown[:LIVE_ROWS]))
        return [self._screen.fitted(each) for each in lines]


def list_subgoals(screen: Screen, subgoals: Sequence[Json]) -> None:
    if subgoals:
        screen.field("Subgoals", progress_of(subgoals))
        screen.print(screen.fitted(row_of(each)) for each in subgoals)


def progress_of(subgoals: Sequence[Json]) -> str:
    return f"{sum(each['state'] == 'landed' for each in subgoals)} of {len(subgoals)} landed"


def row_of(subgoal: Json) -> Text:
    state = subgoal["state"]
    return Text.assemble(
        f"{subgoal['number']:>3}  ",
        (f"{state.replace('_', ' '):12}", STYLES.get(state, "dim")),
        (f"{(subgoal['session_id'] or '')[:8]:10}", "cyan"),
        one_line(title_of(subgoal["intent"])),
        (_remark(subgoal), "dim"),
    )


def _remark(subgoal: Json) -> str:
    if subgoal["state"] == "landed":
        return f" ({count(subgoal['files_changed'], 'file')})"
    if subgoal["after"] and not subgoal["session_id"]:
        return f" (after {', '.join(map(str, subgoal['after']))})"
    return ""
