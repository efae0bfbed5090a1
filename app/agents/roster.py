"""Agents and models by name. Light to import: the web process asks it, and starts nothing."""

import os
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from typing import Literal

from app.agents.builtin.program import builtin_program
from app.agents.catalogue import BUILTIN, Catalogue
from app.agents.command import ARGUMENT_TOKENS, PLACEHOLDER
from app.agents.fallback import AdviserWithFallbacks
from app.agents.interface import Adviser, Agent, Question, Reply, RunObserver
from app.agents.presets import PRESETS
from app.agents.presets.preset import Use
from app.agents.program import Program, Role, table_env, table_program, with_table
from app.agents.prompts import TRIAL
from app.agents.runner import ProgramAgent
from app.agents.slow_start import in_background, showing_install
from app.core.digest import Message
from app.core.failures import Fault, Invalid, Outage
from app.core.goal import CHECKS_JUDGE
from app.core.options import SessionOptions
from app.core.performer import Performer
from app.core.usage import UNKNOWN_USAGE, Usage
from app.disk import disk_errors
from app.llm import client
from app.llm.endpoint import Endpoint, find_endpoint, is_model, unknown_model
from app.settings import AgentTable, Settings
from app.workspace.interface import ProgramHost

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
        self._catalogue = Catalogue(settings)
        self._agents = self._catalogue.names
        self._confirmed: set[tuple[str, str | None, str | None]] = set()

    def choose_agent(self, name: str | None) -> str:
        chosen = name or self._settings.agent or next((each for each in PRESETS if shutil.which(each)), None)
        if chosen is None and self._settings.model is None:
            raise Invalid(NO_AGENT, "agent")
        try:
            return self.lineup(chosen or BUILTIN)[0]
        except Fault as fault:
            raise Invalid(str(fault), "agent") from None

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
        """With its fallbacks."""
        try:
            if name not in self._agents:
                find_endpoint(self._settings, name)
                return
            for each in self.lineup(name):
                table = self._table(each, options if field == "agent" else None)
                if table.preset == BUILTIN:
                    self._builtin_endpoint(table)
                elif table.preset:
                    _require_cli(table.preset)
                else:
                    _require_command(each, table, options)
        except Fault as fault:
            raise Invalid(str(fault), field) from None

    def confirm_choices(
        self,
        options: SessionOptions,
        advisers: Sequence[str],
        host: ProgramHost,
        observer: RunObserver,
        stop: Event,
    ) -> None:
        """Asks each agent that is given a model or an effort whether it has them, once in this process."""
        workers = [(each, options) for each in self.lineup(options.agent)]
        readers = [(each, None) for each in self.with_fallbacks(advisers) if each in self._agents]
        for name, session in (*workers, *readers):
            table = self._table(name, session)
            choice = (name, table.model, table.effort)
            if (table.model or table.effort) and choice not in self._confirmed:
                with suppress(Outage):  # then its run finds out
                    agent = self._program_agent(name, host, session)
                    agent.confirm_choices("plan" if session else "review", observer, stop)
                    self._confirmed.add(choice)

    def try_out(self, name: str, host: ProgramHost, stop: Event) -> Performer:
        """Sends one tiny prompt to this agent or model alone. Raises Outage, Fault or Stopped."""
        if name in self._agents:
            return self._program_agent(name, host, None).try_out(stop)
        endpoint = find_endpoint(self._settings, name)
        client.ask(endpoint, TRIAL, [Message("user", "Are you there?")], lambda _: None, stop)
        return Performer(name, paid_by="key" if endpoint.key else None)

    def is_agent(self, name: str) -> bool:
        return name in self._agents

    def with_fallbacks(self, names: Sequence[str]) -> list[str]:
        """Each once. A model has none."""
        lineups = (self.lineup(name) if name in self._agents else [name] for name in names)
        return list(dict.fromkeys(each for lineup in lineups for each in lineup))

    def lineup(self, name: str) -> list[str]:
        """The agent, then those that take over from it."""
        return self._catalogue.lineup(name)

    def measurable(self, name: str) -> Usage:
        """Zero for what this agent can count, and None for what it cannot. A run may still report less."""
        table = self._settings.agents.get(name)
        if table and table.command:
            return Usage() if table.kind == "acp" else UNKNOWN_USAGE
        preset = PRESETS.get((table and table.preset) or name)
        if preset and not preset.counts_tokens:
            return Usage(None, None)
        return Usage() if preset is None or preset.counts_cost else Usage(cost_usd=None)

    def agent(self, name: str, host: ProgramHost, options: SessionOptions | None = None) -> Agent:
        return self._program_agent(name, host, options)

    def adviser(self, name: str, host: ProgramHost) -> Adviser:
        if name not in self._agents:
            return ModelAdviser(self._settings, name)
        advisers = {each: self._program_agent(each, host, None) for each in self.lineup(name)}
        return AdviserWithFallbacks(advisers) if len(advisers) > 1 else advisers[name]

    def _table(self, name: str, options: SessionOptions | None) -> AgentTable:
        """The session's model and effort are for its own agent at work, not for a fallback or a review."""
        table = self._catalogue.table(name)
        if options is None or name != options.agent or not (options.model or options.effort):
            return table
        if table.kind == "command":
            raise Fault(f"The agent {name!r} is a plain command. Give its model and effort in its command.")
        return table.model_copy(
            update={"model": options.model or table.model, "effort": options.effort or table.effort}
        )

    def _program_agent(self, name: str, host: ProgramHost, options: SessionOptions | None) -> ProgramAgent:
        table = self._table(name, options)

        def program(role: Role, observer: RunObserver, stop: Event) -> Program:
            if table.preset is None:
                return table_program(name, table, host.path)
            if table.preset == BUILTIN:
                return builtin_program(self._builtin_endpoint(table), host, role, stop)
            _require_cli(table.preset)
            preset, use = (
                PRESETS[table.preset],
                Use(role, host, table.model, {**host.env, **table_env(table)}),
            )
            with disk_errors(f"set up {preset.title}"):
                missing = in_background(preset.missing, stop)
            with showing_install(missing, observer), disk_errors(f"set up {preset.title}"):
                return in_background(lambda: preset.program(use), stop)

        def prepare(role: Role, observer: RunObserver, stop: Event) -> Program:
            return with_table(program(role, observer, stop), name, table, host.path)

        takes_argument = any(PLACEHOLDER in each for each in table.command)
        return ProgramAgent(self._settings, host, prepare, ARGUMENT_TOKENS if takes_argument else None)

    def _builtin_endpoint(self, table: AgentTable) -> Endpoint:
        if (model := table.model or self._settings.model) is None:
            raise Fault(f"The built-in agent needs a model: {SET_A_MODEL}.")
        return find_endpoint(self._settings, model)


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


def _require_command(name: str, table: AgentTable, options: SessionOptions) -> None:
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
