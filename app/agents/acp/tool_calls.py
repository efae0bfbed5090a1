"""Agents describe a tool call in pieces. The observer gets one call and one result."""

import json
from dataclasses import dataclass

from acp import schema

from app.agents.report import INTERRUPTED, LONGEST_DETAIL, Report

Update = schema.ToolCallStart | schema.ToolCallProgress | schema.ToolCallUpdate

MOST_OPEN_CALLS = 1000


@dataclass(slots=True)
class ToolCall:
    title: str = ""
    kind: str = "other"
    arguments: str = ""
    output: str = ""
    plan: str | None = None
    announced: bool = False


class ToolCalls:
    def __init__(self, report: Report) -> None:
        self.stopping = False  # whether the agent has been asked to stop
        self._report = report
        self._open: dict[str, ToolCall] = {}

    @property
    def all_ended(self) -> bool:
        return not self._open

    def update(self, update: Update) -> ToolCall:
        call_id = update.tool_call_id
        call = self._open.setdefault(call_id, ToolCall())
        call.title = self._report.safe(update.title or call.title)
        call.kind = update.kind or call.kind
        if update.raw_input:
            call.arguments = self._report.safe(_as_text(update.raw_input))
        match update.raw_input:
            case {"plan": str(plan)} if plan:
                call.plan = plan
        if self.stopping and update.status == "failed":  # Claude Code would say that the user rejected it
            output = f"{call.output.rstrip()}\n{INTERRUPTED}".lstrip()
        else:
            output = _output(update, call.output)
        call.output = self._report.safe(output, LONGEST_DETAIL)
        # A pending call's arguments are still to come. Claude Code sends them with no status.
        is_whole = update.status not in (None, "pending") or (update.status is None and update.raw_input)
        if is_whole and call.title:
            self._announce(call_id, call)
        if update.status in ("completed", "failed"):
            if call.announced:
                self._report.tool_result(call_id, update.status == "failed", call.output)
            del self._open[call_id]
        elif len(self._open) > MOST_OPEN_CALLS:
            del self._open[next(iter(self._open))]
        return call

    def announce_pending(self) -> None:
        for call_id, call in self._open.items():
            if call.title:
                self._announce(call_id, call)

    def _announce(self, call_id: str, call: ToolCall) -> None:
        # Putting off a plan's decision fails its call, which would mislead. The plan has frames of its own.
        if not call.announced and call.kind != "switch_mode":
            call.announced = True
            self._report.tool_call(call_id, call.title, call.kind, call.arguments)


def content_text(update: Update) -> str:
    blocks = [
        each.content for each in update.content or () if isinstance(each, schema.ContentToolCallContent)
    ]
    return "\n".join(block.text for block in blocks if isinstance(block, schema.TextContentBlock))


def _output(update: Update, so_far: str) -> str:
    match update.field_meta:
        case {"terminal_output_delta": {"data": str(more)}}:  # Codex
            return so_far + more
    return content_text(update) or (_as_text(update.raw_output) if update.raw_output else so_far)


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
