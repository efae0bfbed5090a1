"""One run of an agent over the Agent Client Protocol."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import cast

import acp
from acp import schema
from pydantic import ValidationError

from app.agents.acp import spend
from app.agents.acp.choices import choose, in_use
from app.agents.acp.extensions import SUBMITS_PLANS
from app.agents.acp.failures import AUTH_REQUIRED, explain, failed_model_call
from app.agents.acp.listener import Listener
from app.agents.acp.modes import OpenedSession, find_switch
from app.agents.acp.transport import LineTransport
from app.agents.conversation import CannotResume, Conversation
from app.agents.interface import RunResult
from app.agents.leftovers import running_now
from app.agents.notices import noticed_limit
from app.agents.process import DRAIN_S, AgentProcess, describe_exit
from app.agents.program import Job, Program
from app.agents.prompts import KILLED_NOTE, NO_COMMAND, PLAN_NOTE
from app.agents.report import LONGEST_TITLE, Report
from app.core.failures import ContextTooLong, Fault
from app.core.performer import Performer
from app.core.prompts import bullets
from app.core.text import clean
from app.core.usage import Usage

MOST_JOBS = 20
# With notices, an agent's own warnings stay out of its reply.
CAPABILITIES = schema.ClientCapabilities(
    session=schema.ClientSessionCapabilities(notices=schema.NoticeCapabilities())
)


class AcpRun:
    def __init__(
        self,
        process: AgentProcess,
        program: Program,
        job: Job,
        conversation: Conversation,
        report: Report,
        can_write: bool,
    ) -> None:
        self._process = process
        self._program = program
        self._job = job
        self._conversation = conversation
        self._session = conversation.agent_session
        self._report = report
        self._listener = Listener(process, report, job.role == "review", can_write, program.asks_by_rule)
        self._transport = LineTransport(process, report)
        client = cast(acp.Client, self._listener)
        self._agent = acp.connect_to_agent(client, self._transport, use_unstable_protocol=True)

    async def run(self, cwd: Path, remember: Callable[[Performer], None]) -> RunResult:
        """`remember` saves the conversation, and is called before the prompt is sent."""
        name = f"The agent {self._program.name!r}"
        try:
            return await self._converse(str(cwd), remember)
        except acp.RequestError as error:
            if (self._listener.cost_usd or 0) > self._conversation.cost_usd:  # a successor would not count it
                self._report_spend(cut_off=True)
            await self._let_it_save()
            raise explain(error, self._program, self._report, self._listener.quota_reset) from None
        except ValidationError as error:
            raise Fault(f"{name} broke the Agent Client Protocol: its {error.title} is malformed.") from None
        except ConnectionError:
            if self._transport.stray and not self._listener.prompted:
                raise Fault(f"{name} {self._transport.describe_stray()}") from None
            ended = describe_exit(await self._process.exit_code(DRAIN_S))
            said = self._report.safe(await self._process.last_words(), 1500) or "It printed no error."
            raise Fault(f"{name} {ended} before it finished: {said}") from None
        finally:
            await self._agent.close()

    async def _converse(self, cwd: str, remember: Callable[[Performer], None]) -> RunResult:
        greeting = await self._agent.initialize(acp.PROTOCOL_VERSION, CAPABILITIES, **self._program.setup)
        if greeting.protocol_version != acp.PROTOCOL_VERSION:
            raise Fault(
                f"The agent {self._program.name!r} speaks version {greeting.protocol_version} of the Agent "
                f"Client Protocol. Use a release of it that speaks version {acp.PROTOCOL_VERSION}."
            )
        able = greeting.agent_capabilities or schema.AgentCapabilities()
        if (able.field_meta or {}).get(SUBMITS_PLANS) is True:
            self._conversation.submits_plans = True
        session, opened, prompt = await self._open(cwd, able)
        options = await choose(self._agent, session, opened.config_options or (), self._program)
        if self._job.dry:
            return RunResult()
        planning = self._job.role == "plan"
        if switch := find_switch(opened):
            await switch.set(self._agent, session, planning, self._program.work_mode)
        if planning and not (switch and self._submits_plans):
            prompt += PLAN_NOTE
        if prompt.lstrip().startswith(("/", "$")):
            prompt = NO_COMMAND + prompt
        if self._conversation.killed:
            prompt += KILLED_NOTE.format(jobs=bullets(self._conversation.killed))
        self._session = session
        self._conversation.agent_session = None if self._program.saves_late else session
        remember(self._performer(options))
        self._process.on_stop = lambda: self._cancel(session)
        self._listener.prompted, self._listener.planning = True, planning
        earlier = running_now()
        response = await self._agent.prompt(
            session, [schema.TextContentBlock(type="text", text=clean(prompt))]
        )
        self._process.on_stop = None
        self._listener.calls.announce_pending()
        if not self._listener.model_failed:
            # Claude Code also says "cancelled" when its plan is put off.
            whole = self._listener.counted_before_refusal and not self._listener.calls.stopping
            self._report_spend(cut_off=response.stop_reason == "cancelled" and not whole)
        left = await self._process.jobs_left(earlier) if self._listener.ran_commands else []
        await self._let_it_save()
        killed = dict.fromkeys(self._report.safe(each, LONGEST_TITLE) for each in left)
        return replace(self._result(response.stop_reason), killed=tuple(killed)[:MOST_JOBS])

    def _performer(self, options: Sequence[object]) -> Performer:
        model, effort = (self._report.safe(in_use(options, it) or "", 100) for it in ("model", "effort"))
        return Performer(self._program.name, model or None, effort or None, self._program.paid_by)

    @property
    def _submits_plans(self) -> bool:
        return self._program.submits_plans or self._conversation.submits_plans

    async def _open(self, cwd: str, able: schema.AgentCapabilities) -> tuple[str, OpenedSession, str]:
        session = self._conversation.agent_session
        if session and (opened := await self._resume(session, cwd, able)):
            return session, opened, self._job.prompt
        fresh = await self._agent.new_session(cwd, mcp_servers=[], **self._program.session_setup)
        self._conversation.cost_usd, self._conversation.tokens = 0, (0, 0)
        return (
            fresh.session_id,
            fresh,
            self._job.recap or self._conversation.replay(self._job.prompt, self._job.briefing),
        )

    async def _resume(self, session: str, cwd: str, able: schema.AgentCapabilities) -> OpenedSession | None:
        setup = self._program.session_setup
        try:
            if able.session_capabilities and able.session_capabilities.resume:
                return await self._agent.resume_session(session_id=session, cwd=cwd, mcp_servers=[], **setup)
            if able.load_session:
                return await self._agent.load_session(session_id=session, cwd=cwd, mcp_servers=[], **setup)
        except acp.RequestError as error:
            if error.code == AUTH_REQUIRED:
                raise
        except ConnectionError:
            raise CannotResume from None
        return None

    async def _cancel(self, session: str) -> None:
        self._listener.calls.stopping = True
        with suppress(ConnectionError):
            await self._agent.cancel(session)

    async def _let_it_save(self) -> None:
        self._process.close_stdin()
        await self._process.exit_code(self._program.exit_grace_s)
        self._conversation.agent_session = self._session

    def _report_spend(self, cut_off: bool) -> None:
        if self._program.usage == "as it goes":
            return
        response = self._transport.last_result
        is_partial = self._program.usage == "last call" and self._listener.used_tools
        counted = spend.tokens(response, self._conversation.tokens, self._listener.tokens)
        self._conversation.tokens = self._listener.tokens or self._conversation.tokens
        input_tokens, output_tokens = (not is_partial and counted) or (None, None)
        if total := self._listener.cost_usd:  # 0 is what agents report for a model with no known price
            before, self._conversation.cost_usd = self._conversation.cost_usd, total
            cost: float | None = total - before if total >= before else total
        else:
            cost = spend.list_price(response)
        # What a cancelled run leaves out makes a lower bound, and must not make every later sum unknown.
        lower_bound = Usage(input_tokens or 0, output_tokens or 0, cost or 0, incomplete=True)
        self._report.spent(lower_bound if cut_off else Usage(input_tokens, output_tokens, cost))

    def _result(self, stop_reason: str) -> RunResult:
        heard = self._listener
        if limit := noticed_limit(self._program, self._report, self._report.reply):
            raise limit
        if heard.model_failed:
            raise failed_model_call(self._program, self._report.safe(self._report.reply, 1500))
        if heard.plan is not None or (heard.planning and self._job.role == "work"):
            self._conversation.submits_plans = True  # it has shown that it runs its own plan mode
        if heard.plan is not None:
            return RunResult(heard.plan or None, plan_mode=True)
        if stop_reason == "max_tokens" and not (self._report.reply or heard.used_tools):
            raise ContextTooLong(f"The agent {self._program.name!r} had no room in its context to begin.")
        if stop_reason == "refusal":
            raise Fault(
                f"The agent {self._program.name!r} refused: {self._report.safe(self._report.reply, 1500)}"
            )
        # An agent cannot leave plan mode by itself: only a decision on its plan does that.
        if heard.planning or self._job.role == "plan":
            drafting = self._submits_plans or stop_reason != "end_turn"  # half a reply is no plan
            return RunResult(None if drafting else self._report.reply or None, plan_mode=True)
        return RunResult(cut_off=stop_reason != "end_turn")
