"""Any program as an agent or as an adviser: started in the session's sandbox, once for each run."""

import uuid
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache, partial
from threading import Event
from typing import TYPE_CHECKING

from app.agents import prompts
from app.agents.command import command_line, run_command
from app.agents.conversation import LONGEST_RECAP, CannotResume, Conversation, agent_sessions
from app.agents.interface import FRESH_START_CALL, Question, Reply, RunObserver, RunRequest, RunResult
from app.agents.process import AgentProcess, supervise
from app.agents.program import Job, Program, Role
from app.agents.report import Report
from app.core.failures import ContextTooLong, Fault, Outage, Stopped
from app.core.hosts import Hosts, hosts_of_settings
from app.core.performer import Performer
from app.core.prompts import CUT_OFF_REPLY
from app.core.text import secret_values
from app.core.usage import CUT_OFF_USAGE, Usage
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
        role: Role = "plan" if request.plan_mode else "work"
        job = Job(request.prompt, role, secrets=request.secrets, briefing=request.briefing)
        program = self.prepare(job.role, observer, stop)
        return self._run(program, job, request.conversation, observer, stop)[0]

    def confirm_choices(self, role: Role, observer: RunObserver, stop: Event) -> None:
        """Starts it and sets its model and effort, with no prompt. Raises UnknownChoice, as a run would."""
        program, job = self.prepare(role, observer, stop), Job("", role, dry=True)
        report = Report(program.name, observer, self._secrets(program, job))
        self._attempt(program, job, Conversation(id=""), report, observer, stop)

    def try_out(self, stop: Event) -> Performer:
        """Sends one tiny prompt, with nothing writable. Raises what a run would."""
        tally = _Tally(lambda _: None)
        program = self.prepare("review", tally, stop)
        _, reply = self._run(program, Job(prompts.TRIAL, "review"), None, tally, stop)
        if not (reply and tally.performer):
            raise Fault(f"The agent {program.name!r} ended without a reply. {program.login}.")
        return tally.performer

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
        """A conversation that cannot be resumed, or is full, goes on as a fresh one with a recap."""
        records, was_full = self.host.conversations, False
        while not stop.is_set():
            found = Conversation.open(records, resumed)
            conversation = found.handed_to(program.name)
            resumed, had_memory = conversation.id, conversation.agent_session is not None
            report = Report(program.name, observer, self._secrets(program, job))
            try:
                result = self._attempt(program, job, conversation, report, observer, stop)
                conversation.add("assistant", result.plan or report.reply)
                conversation.killed = list(result.killed)
                return result, report.reply
            except CannotResume:
                conversation.agent_session = None
            except ContextTooLong:
                conversation.agent_session = None
                _note_unfinished(conversation, report)
                if report.used_tools:
                    report.spent(CUT_OFF_USAGE)
                if job.role == "review" and not had_memory:
                    raise  # whoever asks makes the question smaller
                must_shorten = was_full or not (had_memory or report.used_tools)
                if must_shorten and not conversation.shorten_recap(job.prompt):
                    conversation.longest_recap = LONGEST_RECAP  # the recap was not the cause
                    raise
                was_full = True
                _show_fresh_start(observer)
            except Outage, Fault, Stopped:
                _note_unfinished(conversation, report)
                if found.agent not in (None, program.name) and not report.used_tools:
                    conversation = found  # nothing came of taking over, so its predecessor can still resume
                raise
            finally:
                conversation.save(records)
                report.flush()
        raise Stopped

    def _attempt(
        self,
        program: Program,
        job: Job,
        conversation: Conversation,
        report: Report,
        observer: RunObserver,
        stop: Event,
    ) -> RunResult:
        argv, stdin = (
            command_line(program, job, conversation) if program.kind == "command" else (program.argv, b"")
        )
        launch = Launch(
            argv,
            program.env,
            job.role,
            program.writable,
            program.readable,
            program.frozen,
            program.links,
            hosts=program.hosts | Hosts(hosts_of_settings(program.env)),
        )
        earlier = partial(agent_sessions, self.host.conversations)
        home = program.home.opened(earlier) if program.home else nullcontext()

        def remember(performer: Performer) -> None:
            conversation.add("user", job.prompt)
            conversation.save(self.host.conversations)
            observer.conversation(conversation.id, performer)

        async def converse(process: AgentProcess) -> RunResult:
            if program.kind == "command":
                return await run_command(process, stdin, program, job, report)
            can_write = job.role == "work" or not self.host.sandboxed
            cwd = self.host.review_dir if job.role == "review" else self.host.path
            return await _acp_run()(process, program, job, conversation, report, can_write).run(cwd, remember)

        if program.kind == "command":
            remember(Performer(program.name))
        with home, self.host.spawn(launch, stop) as tree:
            return supervise(program.name, tree, self.settings, stop, converse)

    def _secrets(self, program: Program, job: Job) -> list[str]:
        secrets = {*model_keys(self.settings), *secret_values(program.env), *job.secrets}
        return sorted(secrets, key=len, reverse=True)


def _note_unfinished(conversation: Conversation, report: Report) -> None:
    if report.used_tools:
        conversation.add("assistant", prompts.UNFINISHED_RUN.format(steps=report.steps))


def _show_fresh_start(observer: RunObserver) -> None:
    call = f"{FRESH_START_CALL}-{uuid.uuid4().hex[:8]}"
    observer.tool_call(call, "The context is full, so Autopilot starts a fresh conversation", "other", "")
    observer.tool_result(call, False, "The agent gets a recap.")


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
        self.performer: Performer | None = None
        self._spend = spend

    def conversation(self, conversation: str, performer: Performer) -> None:
        self.id, self.performer = conversation, performer

    def spent(self, usage: Usage) -> None:
        self._spend(usage)

    def text(self, text: str) -> None: ...

    def thinking(self, text: str) -> None: ...

    def tool_call(self, call_id: str, title: str, kind: str, arguments: str) -> None: ...

    def tool_result(self, call_id: str, failed: bool, output: str) -> None: ...
