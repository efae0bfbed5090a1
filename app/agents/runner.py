"""Any program as an agent or as an adviser: started in the session's sandbox, once for each run."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from threading import Event
from typing import TYPE_CHECKING

from app.agents import prompts
from app.agents.command import command_line, run_command
from app.agents.conversation import CannotResume, Conversation
from app.agents.interface import Question, Reply, RunObserver, RunRequest, RunResult
from app.agents.process import AgentProcess, supervise
from app.agents.program import Job, Program, Role
from app.agents.report import Report
from app.core.failures import Stopped
from app.core.prompts import CUT_OFF_REPLY
from app.core.text import secret_values
from app.core.usage import Usage
from app.llm.endpoint import model_keys
from app.loading import loading
from app.settings import Settings
from app.workspace.interface import ProgramHost
from app.workspace.launch import Launch

if TYPE_CHECKING:
    from app.agents.acp.run import AcpRun


@dataclass(frozen=True)
class ProgramAgent:
    settings: Settings
    host: ProgramHost
    prepare: Callable[[Role, RunObserver, Event], Program]  # may install, so is called only as a run starts
    context: int | None = None  # in tokens, as an adviser
    at_once: int = 2  # as an adviser; each is a whole process tree

    def run(self, request: RunRequest, observer: RunObserver, stop: Event) -> RunResult:
        job = Job(request.prompt, "plan" if request.plan_mode else "work", secrets=request.secrets)
        program = self.prepare(job.role, observer, stop)
        return self._run(program, job, request.conversation, observer, stop)[0]

    def warm_up(self) -> None:
        """Each question starts the program anew."""

    def context_tokens(self, stop: Event) -> int | None:
        return self.context

    def ask(self, question: Question, spend: Callable[[Usage], None], stop: Event) -> Reply:
        instructions, messages, tally = question.instructions, question.messages, _Tally(spend)
        program = self.prepare("review", tally, stop)
        said = "\n\n".join(
            f"You answered:\n{each.text}" if each.role == "assistant" else each.text for each in messages
        )
        recap = prompts.ADVISER.format(instructions=instructions, workspace=self.host.path, messages=said)
        # The agent under review could rewrite a conversation kept in a folder that both can write.
        resumes = program.kind == "acp" and not program.writable
        job = Job(messages[-1].text, "review", recap)
        result, text = self._run(program, job, question.conversation if resumes else None, tally, stop)
        return Reply(CUT_OFF_REPLY if result.cut_off else text, tally.id if resumes else None)

    def _run(
        self, program: Program, job: Job, resumed: str | None, observer: RunObserver, stop: Event
    ) -> tuple[RunResult, str]:
        if stop.is_set():
            raise Stopped
        records = self.host.conversations
        conversation = Conversation.open(records, resumed)
        report = Report(program.name, observer, self._secrets(program, job))
        argv, stdin = (
            command_line(program, job, conversation) if program.kind == "command" else (program.argv, b"")
        )
        launch = Launch(
            argv, program.env, job.role, program.writable, program.readable, program.frozen, program.private
        )

        def remember() -> None:
            conversation.add("user", job.prompt)
            conversation.save(records)
            observer.conversation(conversation.id)

        async def converse(process: AgentProcess) -> RunResult:
            if program.kind == "command":
                return await run_command(process, stdin, job, report)
            can_write = job.role == "work" or not self.host.sandboxed
            cwd = self.host.review_dir if job.role == "review" else self.host.path
            return await _acp_run()(process, program, job, conversation, report, can_write).run(cwd, remember)

        if program.kind == "command":
            remember()
        try:
            with self.host.spawn(launch, stop) as tree:
                result = supervise(program.name, tree, self.settings, stop, converse)
            conversation.add("assistant", result.plan or report.reply)
        except CannotResume:
            conversation.agent_session = None
        else:
            return result, report.reply
        finally:
            conversation.save(records)
            report.flush()
        return self._run(program, job, conversation.id, observer, stop)

    def _secrets(self, program: Program, job: Job) -> list[str]:
        secrets = {*model_keys(self.settings), *secret_values(program.env), *job.secrets}
        return sorted(secrets, key=len, reverse=True)


@cache
def _acp_run() -> type[AcpRun]:
    """The SDK is slow to import, and a command needs none."""
    with loading():
        from app.agents.acp.run import AcpRun
    return AcpRun


class _Tally:
    """An adviser's steps are shown to nobody."""

    def __init__(self, spend: Callable[[Usage], None]) -> None:
        self.id: str | None = None
        self._spend = spend

    def conversation(self, conversation: str) -> None:
        self.id = conversation

    def spent(self, usage: Usage) -> None:
        self._spend(usage)

    def text(self, text: str) -> None: ...

    def thinking(self, text: str) -> None: ...

    def tool_call(self, call_id: str, title: str, kind: str, arguments: str) -> None: ...

    def tool_result(self, call_id: str, failed: bool, output: str) -> None: ...
