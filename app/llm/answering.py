"""One question to a model, with the tool calls that it makes on the way to its answer."""

import asyncio
from collections.abc import Callable, Sequence

from pydantic_ai import Tool
from pydantic_ai.direct import model_request
from pydantic_ai.exceptions import ContentFilterError, ModelEmptyResponseError
from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelResponse,
    SystemPromptPart,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models import Model, ModelRequestParameters

from app.core.digest import Message
from app.core.failures import ContextTooLong, Fault
from app.core.prompts import CUT_OFF_REPLY, NO_MORE_TOOLS
from app.core.review.sizing import was_cut
from app.core.text import clean, fit, size_of
from app.core.usage import UNKNOWN_USAGE, Usage
from app.llm.endpoint import Endpoint
from app.llm.errors import explain, may_lack_tools
from app.llm.models import CUT_OFF, SETTINGS, usage_of
from app.llm.tool_use import LONGEST_RESULT, MOST_CALLS, Toolbox

DEFINITION_BYTES = 400  # of one tool, about
LAST_CHANCES = 2  # requests after the tools are used up

_toolless: set[Endpoint] = set()
_declarations: dict[str, Tool] = {}


class Answering:
    def __init__(
        self, model: Model, endpoint: Endpoint, toolbox: Toolbox | None, spend: Callable[[Usage], None]
    ) -> None:
        self._model, self._endpoint, self._toolbox, self._spend = model, endpoint, toolbox, spend
        offered = toolbox.functions if toolbox and endpoint not in _toolless else ()
        self._tools = {function.__name__: function for function in offered}
        self._room = toolbox.room - DEFINITION_BYTES * len(offered) if toolbox else 0
        self._calls_left = MOST_CALLS
        self._history: list[ModelMessage] = []
        self._sent: list[str] = []

    async def answer(self, instructions: str, messages: Sequence[Message]) -> str:
        """Raises Outage or Fault. A reply that is not whole is replaced by words that hold no verdict."""
        self._history.append(ModelRequest([SystemPromptPart(clean(instructions))]))
        for message in messages:
            text = clean(message.text) or "(empty)"  # providers refuse an empty message
            is_user = message.role == "user"
            self._history.append(
                ModelRequest([UserPromptPart(text)]) if is_user else ModelResponse([TextPart(text)])
            )
        self._sent = [instructions, *(message.text for message in messages)]
        for _ in range(MOST_CALLS + LAST_CHANCES):
            response = await self._request()
            if response.finish_reason in CUT_OFF:
                return CUT_OFF_REPLY
            if not response.tool_calls:
                return clean(response.text or "")
            results = [await self._call(call) for call in response.tool_calls]
            self._history += [response, ModelRequest(results)]
        return ""

    async def _request(self) -> ModelResponse:
        try:
            response = await self._send_with_tools_or_without()
        except (ModelEmptyResponseError, ContentFilterError) as error:
            filtered = isinstance(error, ContentFilterError)
            response = ModelResponse([], finish_reason="content_filter" if filtered else None)
            self._spend(UNKNOWN_USAGE)
            return response
        except Exception as error:
            raise explain(error, self._endpoint) from None  # the original may quote the key
        usage = usage_of(response, self._endpoint)
        self._spend(usage)
        if was_cut("\n".join(self._sent), usage.input_tokens):
            cut = (
                f"The model {self._endpoint.label!r} read only {usage.input_tokens:,} tokens of the request."
            )
            raise ContextTooLong(cut, usage.input_tokens)
        return response

    async def _send_with_tools_or_without(self) -> ModelResponse:
        try:
            return await self._send()
        except Exception as error:
            if not (self._tools and self._calls_left == MOST_CALLS and may_lack_tools(error, self._endpoint)):
                raise
        self._tools = {}
        response = await self._send()
        _toolless.add(self._endpoint)
        return response

    async def _send(self) -> ModelResponse:
        offer = ModelRequestParameters(
            function_tools=[_declared(each).tool_def for each in self._tools.values()]
        )
        return await model_request(
            self._model, self._history, model_settings=SETTINGS, model_request_parameters=offer
        )

    async def _call(self, call: ToolCallPart) -> ToolReturnPart:
        self._calls_left -= 1
        if self._toolbox is None or self._calls_left < 0 or self._room < DEFINITION_BYTES:
            output = NO_MORE_TOOLS
        else:
            output = self._toolbox.safe(await asyncio.to_thread(self._execute, call))
            output = fit(output, min(self._room, LONGEST_RESULT)) or "(empty)"
        self._room -= size_of(output)
        self._sent.append(output)
        return ToolReturnPart(call.tool_name, output, call.tool_call_id)

    def _execute(self, call: ToolCallPart) -> str:
        if call.tool_name not in self._tools:
            return f"There is no tool {call.tool_name!r}."
        function = self._tools[call.tool_name]
        try:
            return function(
                **_declared(function).function_schema.validator.validate_python(call.args_as_dict())
            )
        except (ValueError, OSError, Fault) as error:
            return str(error)


def _declared(function: Callable[..., str]) -> Tool:
    """Its schema takes milliseconds to work out, and is the same whatever object the method is bound to."""
    if function.__qualname__ not in _declarations:
        _declarations[function.__qualname__] = Tool(function, takes_ctx=False)
    return _declarations[function.__qualname__]
