"""Plan mode, which agents offer as a configuration option, as a session mode, or not at all."""

from collections.abc import Sequence
from dataclasses import dataclass

from acp import schema
from acp.client.connection import ClientSideConnection

from app.agents.acp.choices import choices_of

PLAN_MODES = ("plan", "architect")

OpenedSession = schema.NewSessionResponse | schema.ResumeSessionResponse | schema.LoadSessionResponse


@dataclass(frozen=True, slots=True)
class ModeSwitch:
    option: str | None  # None for a session mode
    current: str
    choices: Sequence[str]

    @property
    def planning(self) -> bool:
        return self.current in PLAN_MODES

    async def set(self, agent: ClientSideConnection, session: str, plan: bool, work_mode: str | None) -> None:
        fitting = [each for each in self.choices if (each in PLAN_MODES) == plan]
        wanted = next((each for each in (work_mode, self.current, *fitting) if each in fitting), None)
        if wanted is None or wanted == self.current:
            return
        if self.option is None:
            await agent.set_session_mode(session_id=session, mode_id=wanted)
        else:
            await agent.set_config_option(config_id=self.option, session_id=session, value=wanted)


def find_switch(session: OpenedSession) -> ModeSwitch | None:
    if switch := find_option(session.config_options or ()):
        return switch
    if session.modes and any(mode.id in PLAN_MODES for mode in session.modes.available_modes):
        return ModeSwitch(
            None, session.modes.current_mode_id, [mode.id for mode in session.modes.available_modes]
        )
    return None


def find_option(options: Sequence[object]) -> ModeSwitch | None:
    for option in options:
        if isinstance(option, schema.SessionConfigOptionSelect):
            choices = [choice.value for choice in choices_of(option)]
            if any(choice in PLAN_MODES for choice in choices):
                return ModeSwitch(option.id, option.current_value, choices)
    return None
