"""The built-in agent's loop: ask the model, run the tools that it calls, and save each step."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import fields, is_dataclass
from typing import Any, cast

from acp import schema
from pydantic import ValidationError
from pydantic_ai import Tool, messages
from pydantic_ai.direct import model_request_stream
from pydantic_ai.exceptions import ToolFailed
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.settings import ModelSettings
from pydantic_ai.workspaces import WorkspaceError

from app.agents.builtin.history import History
from app.agents.builtin.tools import KINDS, REVIEW_TOOLS, Tools
from app.agents.prompts import BUILTIN_CUT_OFF
from app.core.failures import ContextTooLong, Fault
from app.core.text import clean, clip
from app.core.usage import Usage
from app.llm.endpoint import Endpoint
from app.llm.errors import explain
from app.llm.models import CUT_OFF, usage_of

LONGEST_RESULT = 30_000
MOST_CUT_OFF = 3  # replies in a row


class Loop:
    def __init__(
        self,
        model: Model,
        settings: ModelSettings,
        endpoint: Endpoint,
        tools: Tools,
        history: History,
        show: Callable[[Any], Awaitable[None]],
        spent: Callable[[Usage], Awaitable[None]],
    ) -> None:
        self._model = model
        self._settings = settings
        self._endpoint = endpoint
        self._tools = tools
        self._history = history
        self._show = show
        self._spent = spent
        # The same tools in every mode, so that the provider's prompt cache holds.
        self._offered = {
            name: Tool(getattr(tools, name)) for name in (REVIEW_TOOLS if tools.reviewing else KINDS)
        }

    async def run(self) -> None:
        """Until the model calls no tool, or submits a plan. Raises Outage or Fault."""
        while self._tools.plan is None and (calls := await self._next_calls()):
            for call in calls:
                await self._call(call)

    async def _next_calls(self) -> list[messages.ToolCallPart]:
        """A reply that was cut off is no ending, and its tool calls may lack part of their arguments."""
        for _ in range(MOST_CUT_OFF):
            response = await self._next_response()
            if response.finish_reason not in CUT_OFF:
                if response.text or response.tool_calls:
                    self._history.add(response)
                return response.tool_calls
            if response.text:
                self._history.add(messages.ModelResponse([messages.TextPart(response.text)]))
            self._history.add_prompt(BUILTIN_CUT_OFF)
        limit = "its length limit" if response.finish_reason == "length" else "a content filter"
        raise Fault(
            f"The model {self._endpoint.label!r} was cut off by {limit}, {MOST_CUT_OFF} times in a row."
        )

    async def _next_response(self) -> messages.ModelResponse:
        while True:
            try:
                response = await self._ask()
            except Exception as error:
                failure = explain(error, self._endpoint)
                if isinstance(failure, ContextTooLong) and self._history.shorten():
                    continue
                raise failure from None
            await self._spent(usage_of(response, self._endpoint))
            return response

    async def _ask(self) -> messages.ModelResponse:
        offer = ModelRequestParameters(function_tools=[tool.tool_def for tool in self._offered.values()])
        async with model_request_stream(
            self._model, self._history.messages, model_settings=self._settings, model_request_parameters=offer
        ) as stream:
            async for event in stream:
                match event:
                    case (
                        messages.PartStartEvent(part=messages.TextPart(content=text))
                        | messages.PartDeltaEvent(delta=messages.TextPartDelta(content_delta=text))
                    ):
                        await self._show(schema.AgentMessageChunk(content=_text(text)))
                    case (
                        messages.PartStartEvent(part=messages.ThinkingPart(content=thought))
                        | messages.PartDeltaEvent(
                            delta=messages.ThinkingPartDelta(content_delta=str(thought))
                        )
                    ):
                        await self._show(schema.AgentThoughtChunk(content=_text(thought)))
            return _encodable(stream.get())

    async def _call(self, call: messages.ToolCallPart) -> None:
        arguments, was_planning = call.args_as_dict(), self._tools.planning
        subject = arguments.get("command") or arguments.get("pattern") or arguments.get("path") or ""
        title, kind = f"{call.tool_name} {subject}".strip(), KINDS.get(call.tool_name, "other")
        await self._show(
            schema.ToolCallStart(
                tool_call_id=call.tool_call_id,
                title=title,
                kind=kind,
                status="in_progress",
                raw_input=arguments,
            )
        )
        try:
            output, failed = await self._execute(call.tool_name, arguments), False
        except (ToolFailed, ValidationError, WorkspaceError, OSError, ValueError) as error:
            output, failed = str(error), True
        output = clean(clip(output, LONGEST_RESULT)) or "(empty)"
        self._history.add(
            messages.ModelRequest([messages.ToolReturnPart(call.tool_name, output, call.tool_call_id)])
        )
        result = schema.ContentToolCallContent(type="content", content=_text(output))
        await self._show(
            schema.ToolCallProgress(
                tool_call_id=call.tool_call_id, status="failed" if failed else "completed", content=[result]
            )
        )
        if self._tools.planning and not was_planning:
            await self._show(schema.CurrentModeUpdate(current_mode_id="plan"))

    async def _execute(self, name: str, arguments: dict[str, Any]) -> str:
        if name not in self._offered:
            raise ToolFailed(f"There is no tool {name!r}. The tools are: {', '.join(self._offered)}.")
        tool = self._offered[name].function_schema
        valid = tool.validator.validate_python(arguments)
        return str(
            await (tool.function(**valid) if tool.is_async else asyncio.to_thread(tool.function, **valid))
        )


def _encodable[Value](value: Value) -> Value:
    """Joins surrogate pairs that the stream split, and replaces lone ones, which cannot be saved or sent."""
    match value:
        case str():
            return cast(Value, value.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))
        case list():
            return cast(Value, [_encodable(each) for each in value])
        case dict():
            return cast(Value, {_encodable(key): _encodable(each) for key, each in value.items()})
        case _ if is_dataclass(value):
            for field in fields(value):
                object.__setattr__(value, field.name, _encodable(getattr(value, field.name)))
    return value


def _text(text: str) -> schema.TextContentBlock:
    return schema.TextContentBlock(type="text", text=clean(text))
