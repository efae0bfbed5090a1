"""What an agent's name stands for: its table, and the agents that take over from it."""

import difflib
from collections.abc import Iterator

from app.agents.presets import PRESETS
from app.core.failures import Fault
from app.settings import AgentTable, Settings

BUILTIN = "builtin"


class Catalogue:
    """Raises Fault for a name that stands for nothing, with those that do."""

    def __init__(self, settings: Settings) -> None:
        self._tables = {name: AgentTable(preset=name) for name in (BUILTIN, *PRESETS)}
        self._presets = list(self._tables)
        for name, table in settings.agents.items():
            # A table with no command of its own adds to the preset of its name.
            is_bare = not (table.command or table.preset) and name in self._presets
            self._tables[name] = table.model_copy(update={"preset": name}) if is_bare else table
        self.names = list(dict.fromkeys([*settings.agents, *self._presets]))

    def table(self, name: str) -> AgentTable:
        if (table := self._tables.get(name)) is None:
            raise Fault(self._unknown(name))
        if not table.command and table.preset not in self._presets:
            wrong = (
                f"names the unknown preset {table.preset!r}"
                if table.preset
                else "needs a command or a preset"
            )
            raise Fault(f"[agents.{name}] {wrong}. The presets are {', '.join(self._presets)}.")
        return table

    def lineup(self, name: str) -> list[str]:
        """The agent, then each of its fallbacks with that one's own."""
        return list(self._walk(name, (), set()))

    def _walk(self, name: str, path: tuple[str, ...], seen: set[str]) -> Iterator[str]:
        if name in path:
            raise Fault(
                f"The fallbacks form a loop: {' -> '.join((*path, name))}. Remove {name!r} from "
                f"`fallback` in [agents.{path[-1]}]: an agent works again once its limit resets. "
                f"The agents are {', '.join(self.names)}."
            )
        if path and name not in self._tables:
            raise Fault(f"`fallback` in [agents.{path[-1]}]: {self._unknown(name)}")
        if name not in seen:
            seen.add(name)
            fallbacks = self.table(name).fallback
            yield name
            for each in fallbacks:
                yield from self._walk(each, (*path, name), seen)

    def _unknown(self, name: str) -> str:
        nearest = difflib.get_close_matches(name, self.names, n=1)
        guess = f" Did you mean {nearest[0]!r}?" if nearest else ""
        return (
            f"There is no agent {name!r}.{guess} The agents are {', '.join(self.names)}; "
            "add another as an [agents.NAME] table in autopilot.toml."
        )
