"""Agents and models by name. Light to import: the web process asks it, and starts nothing."""

import difflib
import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from typing import Literal

from app.agents.builtin.program import builtin_program
from app.agents.command import ARGUMENT_TOKENS, PLACEHOLDER
from app.agents.interface import Adviser, Agent, Question, Reply, RunObserver
from app.agents.presets import PRESETS
from app.agents.program import Program, Role, table_program
from app.agents.runner import ProgramAgent
from app.agents.slow_start import in_background, showing_install
from app.core.failures import Fault, Invalid
from app.core.goal import CHECKS_JUDGE
from app.core.options import SessionOptions
from app.core.usage import UNKNOWN_USAGE, Usage
from app.disk import disk_errors
from app.llm import client
from app.llm.endpoint import Endpoint, find_endpoint, is_model, unknown_model
from app.settings import Settings
from app.workspace.interface import ProgramHost

BUILTIN = "builtin"
SET_A_MODEL = (
    'set `model` in autopilot.toml (or AUTOPILOT_MODEL) to a [models.NAME] table or to "PROVIDER:MODEL", '
    "with the provider's key in the environment"
)
NO_AGENT = (
    "No agent is usable. Install and log in to one of "
    + ", ".join(f"{preset.title} (npm install -g {preset.package})" for preset in PRESETS.values())
    + f"; or, for the built-in agent, {SET_A_MODEL}; or describe another agent in an [agents.NAME] table."
)


class Roster:
    """A name is an [agents.NAME] table, else a preset, else a model."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._agents = [*settings.agents, BUILTIN, *PRESETS]

    def choose_agent(self, name: str | None) -> str:
        chosen = name or self._settings.agent or next((each for each in PRESETS if shutil.which(each)), None)
        if chosen is None and self._settings.model is None:
            raise Invalid(NO_AGENT, "agent")
        if chosen is not None and chosen not in self._agents:
            raise Invalid(self._unknown_agent(chosen), "agent")
        return chosen or BUILTIN

    def choose_reviewer(self, name: str | None, agent: str) -> str:
        return self._known_adviser(
            name or self._settings.reviewer or self._settings.model or agent, "reviewer"
        )

    def choose_judge(self, name: str | None, reviewer: str) -> str:
        chosen = name or self._settings.judge or self._settings.model or reviewer
        return chosen if chosen == CHECKS_JUDGE else self._known_adviser(chosen, "judge")

    def _known_adviser(self, chosen: str, role: Literal["reviewer", "judge"]) -> str:
        settings = self._settings
        if chosen not in self._agents and not is_model(settings, chosen):
            raise Invalid(
                f"{unknown_model(settings, chosen)} Or name an agent: {', '.join(self._agents)}.", role
            )
        return chosen

    def require_usable(self, name: str, field: str, options: SessionOptions) -> None:
        try:
            if name in self._settings.agents:
                self._require_command(name, options)
            elif name in PRESETS:
                _require_cli(name)
            elif name == BUILTIN:
                self._builtin_endpoint()
            else:
                find_endpoint(self._settings, name)
        except Fault as fault:
            raise Invalid(str(fault), field) from None

    def measurable(self, name: str) -> Usage:
        """Zero for what this agent can count, and None for what it cannot. A run may still report less."""
        if table := self._settings.agents.get(name):
            return Usage() if table.kind == "acp" else UNKNOWN_USAGE
        return Usage() if name not in PRESETS or PRESETS[name].counts_tokens else Usage(None, None)

    def agent(self, name: str, host: ProgramHost) -> Agent:
        return self._program_agent(name, host)

    def adviser(self, name: str, host: ProgramHost) -> Adviser:
        return self._program_agent(name, host) if name in self._agents else ModelAdviser(self._settings, name)

    def _program_agent(self, name: str, host: ProgramHost) -> ProgramAgent:
        def prepare(role: Role, observer: RunObserver, stop: Event) -> Program:
            if table := self._settings.agents.get(name):
                return table_program(name, table, host.path)
            if name == BUILTIN:
                return builtin_program(self._builtin_endpoint(), host, role, stop)
            if name not in PRESETS:
                raise Fault(self._unknown_agent(name))
            _require_cli(name)
            preset = PRESETS[name]
            with disk_errors(f"set up {preset.title}"):
                missing = in_background(preset.missing, stop)
            with showing_install(missing, observer), disk_errors(f"set up {preset.title}"):
                return in_background(lambda: preset.program(role), stop)

        table = self._settings.agents.get(name)
        takes_argument = table and any(PLACEHOLDER in each for each in table.command)
        return ProgramAgent(self._settings, host, prepare, ARGUMENT_TOKENS if takes_argument else None)

    def _builtin_endpoint(self) -> Endpoint:
        if self._settings.model is None:
            raise Fault(f"The built-in agent needs a model: {SET_A_MODEL}.")
        return find_endpoint(self._settings, self._settings.model)

    def _require_command(self, name: str, options: SessionOptions) -> None:
        table = self._settings.agents[name]
        program = os.path.expanduser(table.command[0])
        if os.sep in program and not os.path.isabs(program):
            if options.isolated or not os.path.isdir(options.workspace):
                return  # it is in a clone that is still to be made
            program = str(Path(options.workspace, program))
        if not shutil.which(program, path=(options.env | table.env).get("PATH")):
            raise Fault(
                f"The agent {name!r} runs {table.command[0]!r}, which is not found or not executable. "
                f"Install it, or give its full path in [agents.{name}]."
            )

    def _unknown_agent(self, name: str) -> str:
        nearest = difflib.get_close_matches(name, self._agents, n=1)
        guess = f" Did you mean {nearest[0]!r}?" if nearest else ""
        return (
            f"There is no agent {name!r}.{guess} The agents are {', '.join(self._agents)}; "
            "add another as an [agents.NAME] table in autopilot.toml."
        )


@dataclass(frozen=True)
class ModelAdviser:
    settings: Settings
    name: str
    at_once: int = 4

    def warm_up(self) -> None:
        with suppress(Fault):
            client.warm_up(find_endpoint(self.settings, self.name))

    def context_tokens(self, stop: Event) -> int | None:
        return client.context_tokens(find_endpoint(self.settings, self.name), stop)

    def ask(self, question: Question, spend: Callable[[Usage], None], stop: Event) -> Reply:
        endpoint = find_endpoint(self.settings, self.name)
        return Reply(
            client.ask(endpoint, question.instructions, question.messages, spend, stop, question.toolbox)
        )


def _require_cli(name: str) -> None:
    if not shutil.which(name):
        preset = PRESETS[name]
        raise Fault(
            f"{preset.title} is not on the service's PATH. Install it (npm install -g {preset.package}), "
            "log in to it, and restart the service."
        )
