"""The client's side of the protocol: takes in an agent's updates and answers its permission requests."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from acp import schema

from app.agents.acp.extensions import SPENT
from app.agents.acp.hooks import Hooks
from app.agents.acp.modes import PLAN_MODES, find_option
from app.agents.acp.spend import Tokens, running_total, tokens
from app.agents.acp.tool_calls import ToolCall, ToolCalls, content_text
from app.agents.process import AgentProcess
from app.agents.report import LONGEST_REPLY, Report
from app.core.usage import Usage

READING_KINDS = ("read", "search", "fetch", "think")
WRITING_KINDS = ("edit", "delete", "move", "execute")
REPLY_END_S = 3


class Listener:
    def __init__(
        self, process: AgentProcess, report: Report, reviewing: bool, can_write: bool, asks_by_rule: bool
    ) -> None:
        self.prompted = False  # until then, updates are a loaded conversation's history
        self.planning = False
        self.used_tools = False
        self.ran_commands = False
        self.model_failed = False
        self.cost_usd: float | None = None  # of the whole conversation
        self.tokens: Tokens | None = None  # likewise
        self.counted_before_refusal = False  # whether putting off the plan cut no model call short
        self.quota_reset: float | None = None
        self.calls = ToolCalls(report)
        self._hooks = Hooks()
        self._process = process
        self._report = report
        self._reviewing = reviewing
        self._can_write = can_write
        self._asks_by_rule = asks_by_rule
        self._message_id: str | None = None
        self._submission: ToolCall | None = None
        self._said_with_submission = ""
        self._asks_mid_reply = False
        self._reply_counted = asyncio.Event()  # the model's reply that made the latest tool call

    @property
    def plan(self) -> str | None:
        """Read it once the run has ended: Claude Code may send the text after it has asked for approval."""
        if self._submission is None:
            return None
        text = self._submission.plan or self._said_with_submission
        return self._report.safe(text, LONGEST_REPLY).strip()

    async def session_update(self, session_id: str, update: object, **_: Any) -> None:
        if self.prompted:
            with self._ending_the_run_on_error():
                self._take(update)

    async def quota_status_update(self, pools: list[schema.QuotaPool], **_: Any) -> None:
        """Claude Code may state the reset only here. A pool is free when its last full meter is."""
        resets = [
            [
                meter.resets_at.timestamp()
                for meter in pool.meters
                if meter.status == "exceeded" and meter.resets_at
            ]
            for pool in pools
        ]
        if self.prompted:
            self.quota_reset = min((max(each) for each in resets if each), default=None)

    async def ext_notification(self, method: str, params: dict[str, Any]) -> None:
        if method == SPENT:
            with self._ending_the_run_on_error():
                self._report.spent(Usage(params["input_tokens"], params["output_tokens"], params["cost_usd"]))
        elif method == "claude/sdkMessage":
            self.tokens = running_total(params.get("message")) or self.tokens
            self._hooks.take(params.get("message"))

    async def request_permission(
        self,
        session_id: str,
        tool_call: schema.ToolCallUpdate,
        options: list[schema.PermissionOption],
        **_: Any,
    ) -> schema.RequestPermissionResponse:
        allowed = False
        with self._ending_the_run_on_error():
            allowed = await self._decide(tool_call)
        # "Always" only if nothing else is offered: the agent may save that answer in its settings.
        kinds = ("allow_once", "allow_always") if allowed else ("reject_once",)
        chosen = next((option for kind in kinds for option in options if option.kind == kind), None)
        if chosen is None:
            return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))
        outcome = schema.AllowedOutcome(outcome="selected", option_id=chosen.option_id)
        return schema.RequestPermissionResponse(outcome=outcome)

    async def _decide(self, request: schema.ToolCallUpdate) -> bool:
        call = self.calls.update(request)
        self.calls.announce_pending()
        if call.kind == "switch_mode" and (self.planning or call.plan):
            if self._submission and self._process.on_stop:
                await self._process.on_stop()  # it took "not now" for "try again"
            self._submission = call
            self._said_with_submission = content_text(request).strip() or self._report.reply
            self.planning = True
            await self._let_the_reply_end()
            return False  # the plan is decided later, and carried out in a new conversation
        if self._asks_by_rule or await self._hooks.want_a_person():
            return False
        if not (self.planning or self._reviewing):
            return True
        # A read-only mount stops a write, but not a tool of another kind, such as an MCP server's.
        return call.kind in READING_KINDS or (call.kind in WRITING_KINDS and not self._can_write)

    async def _let_the_reply_end(self) -> None:
        """Claude Code asks while the model's reply still streams. A refusal drops it, with its tokens."""
        if self._asks_mid_reply:
            with suppress(TimeoutError):
                async with asyncio.timeout(REPLY_END_S):
                    self.counted_before_refusal = await self._reply_counted.wait()

    def _take(self, update: object) -> None:
        match update:
            case schema.AgentMessageChunk(content=schema.TextContentBlock(text=""), field_meta=meta):
                if counted := tokens(meta, None, None):  # Qwen Code's, after each model call
                    self._report.spent(Usage(*counted, None))
            case schema.AgentMessageChunk(content=schema.TextContentBlock(text=text), message_id=message_id):
                if message_id != self._message_id:
                    self._message_id = message_id
                    self._report.end_message()
                self._report.text(text)
            case schema.AgentThoughtChunk(content=schema.TextContentBlock(text=text)):
                self._report.thinking(text)
            case schema.ToolCallStart():
                self.used_tools = True
                self.ran_commands |= update.kind == "execute"
                self._asks_mid_reply = "claudeCode" in (update.field_meta or {})
                self._reply_counted.clear()
                self._report.end_message()
                self.calls.update(update)
            case schema.ToolCallProgress():
                self.calls.update(update)
                if self.calls.all_ended:
                    self._hooks.calls_ended()
            case schema.CurrentModeUpdate():
                self.planning = update.current_mode_id in PLAN_MODES
            case schema.ConfigOptionUpdate() if switch := find_option(update.config_options):
                self.planning = switch.planning
            case schema.UsageUpdate(cost=schema.Cost(currency="USD", amount=amount)) if amount >= 0:
                self.cost_usd = amount
            case schema.UsageUpdate():
                self._reply_counted.set()
            case schema.SessionInfoUpdate(field_meta={"codex": {"threadStatus": {"type": status}}}):
                self.model_failed = status == "systemError"  # Codex then ends its turn as if all were well

    @contextmanager
    def _ending_the_run_on_error(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._process.fail(error)
