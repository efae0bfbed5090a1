"""The built-in agent's side of the protocol. One process serves one conversation."""

import asyncio
import uuid
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, get_args

import acp
from acp import schema
from pydantic_ai.messages import ModelRequest, SystemPromptPart
from pydantic_ai.settings import ThinkingEffort

from app.agents import prompts
from app.agents.acp.extensions import SPENT
from app.agents.builtin.history import History
from app.agents.builtin.loop import Loop
from app.agents.builtin.tools import Tools
from app.core.failures import ContextTooLong, Fault, Outage, Unreachable, UsageLimit
from app.core.text import clip
from app.core.usage import Usage
from app.llm.endpoint import Endpoint
from app.llm.models import SETTINGS, connect
from app.loading import loading

LONGEST_NOTES = 20_000
ERROR_KINDS: dict[type, str] = {
    ContextTooLong: "context_full",
    Unreachable: "unreachable",
    UsageLimit: "rate_limit",
    Outage: "overloaded",
}
EFFORTS = ("default", *get_args(ThinkingEffort))
MODES = schema.SessionModeState(
    current_mode_id="work",
    available_modes=[schema.SessionMode(id="work", name="Work"), schema.SessionMode(id="plan", name="Plan")],
)


class BuiltinAgent:
    _running: asyncio.Task[None] | None = None
    _effort: Any = "default"

    def on_connect(self, client: acp.Client) -> None:
        self._client = client

    async def initialize(
        self, endpoint: dict[str, Any], workspace: str, state: str, reviewing: bool, **_: Any
    ) -> schema.InitializeResponse:
        """The key comes in this message, so it is in no environment that the shell tool could read."""
        self._endpoint = Endpoint(**endpoint)
        with loading():
            self._model = connect(self._endpoint)
        self._workspace, self._state = Path(workspace), Path(state)
        self._tools = Tools(self._workspace, reviewing)
        resume = schema.SessionCapabilities(resume=schema.SessionResumeCapabilities())
        able = schema.AgentCapabilities(session_capabilities=resume)
        return schema.InitializeResponse(protocol_version=acp.PROTOCOL_VERSION, agent_capabilities=able)

    async def new_session(self, cwd: str, **_: Any) -> schema.NewSessionResponse:
        session_id = uuid.uuid4().hex
        self._history = History(self._state / f"{session_id}.jsonl")
        self._history.add(ModelRequest([SystemPromptPart(self._instructions())]))
        return schema.NewSessionResponse(session_id=session_id, modes=MODES, config_options=self._options())

    async def resume_session(self, session_id: str, **_: Any) -> schema.ResumeSessionResponse:
        self._history = History(self._state / f"{session_id}.jsonl")
        self._history.load()
        if not self._history.messages:
            raise acp.RequestError.session_not_found(session_id)
        return schema.ResumeSessionResponse(modes=MODES, config_options=self._options())

    async def set_config_option(self, value: str, **_: Any) -> schema.SetSessionConfigOptionResponse:
        self._effort = value
        return schema.SetSessionConfigOptionResponse(config_options=self._options())

    async def set_session_mode(
        self, session_id: str, mode_id: str, **_: Any
    ) -> schema.SetSessionModeResponse:
        self._tools.planning = mode_id == "plan"
        return schema.SetSessionModeResponse()

    async def prompt(self, session_id: str, prompt: list[Any], **_: Any) -> schema.PromptResponse:
        async def show(update: Any) -> None:
            await self._client.session_update(session_id, update)

        async def spent(usage: Usage) -> None:
            await self._client.ext_notification(SPENT, asdict(usage))

        text = "".join(block.text for block in prompt if isinstance(block, schema.TextContentBlock))
        self._history.add_prompt(text + prompts.BUILTIN_PLAN_NOTE if self._tools.planning else text)
        settings = SETTINGS if self._effort == "default" else SETTINGS | {"thinking": self._effort}
        loop = Loop(self._model, settings, self._endpoint, self._tools, self._history, show, spent)
        self._running = asyncio.create_task(loop.run())
        try:
            await self._running
        except asyncio.CancelledError:
            return schema.PromptResponse(stop_reason="cancelled")
        except (Fault, Outage) as failure:
            raise _as_protocol_error(failure) from None
        if self._tools.plan is not None:
            await self._submit(session_id, self._tools.plan)
        return schema.PromptResponse(stop_reason="end_turn")

    async def cancel(self, session_id: str, **_: Any) -> None:
        if self._running:
            self._running.cancel()

    async def _submit(self, session_id: str, plan: str) -> None:
        request = schema.ToolCallUpdate(tool_call_id="plan", kind="switch_mode", raw_input={"plan": plan})
        later = schema.PermissionOption(option_id="later", name="Decide later", kind="reject_once")
        await self._client.request_permission(session_id, request, [later])

    def _options(self) -> list[Any]:
        """The model is fixed at the start, with its key. One that cannot think offers no effort."""
        offers = {"model": (self._endpoint.label, [self._endpoint.label])}
        if self._model.profile.get("supports_thinking"):
            offers["effort"] = (self._effort, list(EFFORTS))
        return [
            schema.SessionConfigOptionSelect(
                type="select",
                id=name,
                name=name,
                current_value=current,
                options=[schema.SessionConfigSelectOption(value=each, name=each) for each in values],
            )
            for name, (current, values) in offers.items()
        ]

    def _instructions(self) -> str:
        if self._tools.reviewing:
            return prompts.BUILTIN_REVIEWER.format(workspace=self._workspace)
        instructions = prompts.BUILTIN_WORKER.format(workspace=self._workspace)
        if (file := self._workspace / "AGENTS.md").is_file():
            notes = clip(file.read_text(encoding="utf-8", errors="replace"), LONGEST_NOTES)
            instructions += prompts.BUILTIN_PROJECT_NOTES.format(notes=notes)
        return instructions


def _as_protocol_error(failure: Fault | Outage) -> acp.RequestError:
    data = {"errorKind": ERROR_KINDS.get(type(failure), "lasting")}
    if isinstance(failure, Outage) and failure.until is not None:
        data["resetsAt"] = datetime.fromtimestamp(failure.until, UTC).isoformat()
    return acp.RequestError(acp.RequestError.internal_error().code, str(failure), data)
