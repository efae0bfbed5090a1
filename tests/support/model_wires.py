"""The three wire formats of the scripted model, to and from values that are the same for all."""

import json
import time
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]


class Call:
    """A tool call: `Call("shell", command="ls")`."""

    def __init__(self, name: str, /, **arguments: Any) -> None:
        self.name = name
        self.arguments = arguments

    def __repr__(self) -> str:
        return f"Call({self.name!r}, **{self.arguments!r})"


@dataclass(frozen=True)
class Message:
    role: str  # "user", "assistant" or "tool"
    text: str
    calls: tuple[str, ...] = ()  # the names of the tools that an assistant called


@dataclass(frozen=True)
class Request:
    wire: str  # "chat", "responses" or "anthropic"
    model: str
    system: str
    messages: list[Message]
    tools: list[str]
    body: Json = field(repr=False)
    raw: bytes = field(repr=False)
    headers: dict[str, str] = field(repr=False)  # names in lower case

    @property
    def last(self) -> Message:
        return self.messages[-1]

    @property
    def prompt(self) -> str:
        """The latest user message."""
        return next(message.text for message in reversed(self.messages) if message.role == "user")

    @property
    def text(self) -> str:
        """All the messages as one text."""
        return "\n".join(message.text for message in self.messages)


@dataclass(frozen=True)
class Answer:
    text: str = ""
    calls: tuple[Call, ...] = ()
    usage: tuple[int, int] | None = (100, 10)  # input and output tokens; None reports none
    finish: str | None = None  # for chat completions: "length" or "content_filter"

    @classmethod
    def of(cls, reply: Any) -> Answer:
        if isinstance(reply, Answer):
            return reply
        parts = reply if isinstance(reply, list | tuple) else [reply]
        calls = tuple(part for part in parts if isinstance(part, Call))
        return cls("".join(part for part in parts if not isinstance(part, Call)), calls)

    def tokens(self, input_name: str, output_name: str) -> Json | None:
        if self.usage is None:
            return None
        return {input_name: self.usage[0], output_name: self.usage[1], "total_tokens": sum(self.usage)}


def _id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex[:24]}"


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "\n".join(part["text"] for part in content if "text" in part)
    return content or ""


def _event(kind: str, **data: Any) -> str:
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **data})}\n\n"


def _split(messages: list[Message], system: str = "") -> tuple[str, list[Message]]:
    instructions = [each.text for each in messages if each.role in ("system", "developer")]
    rest = [each for each in messages if each.role not in ("system", "developer")]
    return "\n".join(filter(None, [system, *instructions])), rest


class Chat:
    name = "chat"

    def read(self, body: Json) -> tuple[str, list[Message], list[str]]:
        messages = [
            Message(
                each["role"],
                _text(each.get("content")),
                tuple(call["function"]["name"] for call in each.get("tool_calls") or ()),
            )
            for each in body["messages"]
        ]
        return *_split(messages), [tool["function"]["name"] for tool in body.get("tools") or ()]

    def whole(self, model: str, answer: Answer) -> Json:
        message: Json = {"role": "assistant", "content": answer.text}
        if answer.calls:
            message["tool_calls"] = [
                {
                    "index": index,
                    "id": _id("call"),
                    "type": "function",
                    "function": {"name": call.name, "arguments": json.dumps(call.arguments)},
                }
                for index, call in enumerate(answer.calls)
            ]
        finish = answer.finish or ("tool_calls" if answer.calls else "stop")
        return {
            "id": _id("chatcmpl"),
            "object": "chat.completion",
            "created": int(time.time()),
            "model": model,
            "choices": [{"index": 0, "message": message, "finish_reason": finish}],
            "usage": answer.tokens("prompt_tokens", "completion_tokens"),
        }

    def stream(self, model: str, answer: Answer) -> Iterator[str]:
        whole = self.whole(model, answer) | {"object": "chat.completion.chunk"}
        choice = whole["choices"][0]
        for chunk in (
            {"choices": [{"index": 0, "delta": choice["message"], "finish_reason": None}], "usage": None},
            {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]},
        ):
            yield f"data: {json.dumps(whole | chunk)}\n\n"
        yield "data: [DONE]\n\n"


class Responses:
    name = "responses"

    def read(self, body: Json) -> tuple[str, list[Message], list[str]]:
        items = body["input"]
        messages, tools = [], list(body.get("tools") or ())
        for item in [{"role": "user", "content": items}] if isinstance(items, str) else items:
            match item.get("type", "message"):
                case "message":
                    messages.append(Message(item["role"], _text(item["content"])))
                case "function_call" | "custom_tool_call":
                    messages.append(Message("assistant", "", (item["name"],)))
                case "function_call_output" | "custom_tool_call_output":
                    messages.append(Message("tool", _text(item["output"])))
                case "additional_tools":
                    tools += item["tools"]
        names = [tool.get("name", tool["type"]) for tool in tools]
        return *_split(messages, body.get("instructions") or ""), names

    def whole(self, model: str, answer: Answer) -> Json:
        content = [{"type": "output_text", "text": answer.text, "annotations": []}]
        output: list[Json] = []
        if answer.text:
            output.append({"type": "message", "id": _id("msg"), "role": "assistant", "content": content})
        output += [
            {
                "type": "function_call",
                "id": _id("fc"),
                "call_id": _id("call"),
                # "mcp__mail.send" is a tool in a namespace.
                **dict(zip(("name", "namespace"), reversed(call.name.split(".")), strict=False)),
                "arguments": json.dumps(call.arguments),
            }
            for call in answer.calls
        ]
        usage = answer.tokens("input_tokens", "output_tokens")
        details = {
            "input_tokens_details": {"cached_tokens": 0},
            "output_tokens_details": {"reasoning_tokens": 0},
        }
        return {
            "id": _id("resp"),
            "object": "response",
            "created_at": int(time.time()),
            "model": model,
            "status": "completed",
            "output": [item | {"status": "completed"} for item in output],
            "usage": usage and usage | details,
        }

    def stream(self, model: str, answer: Answer) -> Iterator[str]:
        whole = self.whole(model, answer)
        yield _event(
            "response.created", response=whole | {"status": "in_progress", "output": [], "usage": None}
        )
        for index, item in enumerate(whole["output"]):
            at = {"output_index": index, "item_id": item["id"]}
            if item["type"] == "message":
                yield _event("response.output_item.added", **at, item=item | {"content": []})
                yield _event("response.output_text.delta", **at, content_index=0, delta=answer.text)
            else:
                yield _event("response.output_item.added", **at, item=item | {"arguments": ""})
                yield _event("response.function_call_arguments.delta", **at, delta=item["arguments"])
            yield _event("response.output_item.done", **at, item=item)
        yield _event("response.completed", response=whole)


class Anthropic:
    name = "anthropic"

    def read(self, body: Json) -> tuple[str, list[Message], list[str]]:
        messages = []
        for each in body["messages"]:
            blocks = each["content"] if isinstance(each["content"], list) else []
            results = [block for block in blocks if block["type"] == "tool_result"]
            messages += [Message("tool", _text(block.get("content"))) for block in results]
            if (text := _text(each["content"])) or not results:
                calls = tuple(block["name"] for block in blocks if block["type"] == "tool_use")
                messages.append(Message(each["role"], text, calls))
        names = [tool.get("name", "") for tool in body.get("tools") or ()]
        return *_split(messages, _text(body.get("system"))), names

    def whole(self, model: str, answer: Answer) -> Json:
        content: list[Json] = [{"type": "text", "text": answer.text}] if answer.text else []
        content += [
            {"type": "tool_use", "id": _id("toolu"), "name": call.name, "input": call.arguments}
            for call in answer.calls
        ]
        input_tokens, output_tokens = answer.usage or (0, 0)  # this format cannot leave the usage out
        return {
            "id": _id("msg"),
            "type": "message",
            "role": "assistant",
            "model": model,
            "content": content,
            "stop_reason": "tool_use" if answer.calls else "end_turn",
            "stop_sequence": None,
            "usage": {"input_tokens": input_tokens, "output_tokens": output_tokens},
        }

    def stream(self, model: str, answer: Answer) -> Iterator[str]:
        whole = self.whole(model, answer)
        opening = {"content": [], "stop_reason": None, "usage": whole["usage"] | {"output_tokens": 0}}
        yield _event("message_start", message=whole | opening)
        for index, block in enumerate(whole["content"]):
            if block["type"] == "text":
                empty, delta = {"text": ""}, {"type": "text_delta", "text": block["text"]}
            else:
                empty = {"input": {}}
                delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
            yield _event("content_block_start", index=index, content_block=block | empty)
            yield _event("content_block_delta", index=index, delta=delta)
            yield _event("content_block_stop", index=index)
        ending = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
        yield _event("message_delta", delta=ending, usage={"output_tokens": whole["usage"]["output_tokens"]})
        yield _event("message_stop")


WIRES = {"completions": Chat(), "responses": Responses(), "messages": Anthropic()}  # by the end of the path
