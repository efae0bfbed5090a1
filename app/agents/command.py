"""One run of an agent that is a plain command: a prompt goes in, and text comes out."""

import codecs
import os

from app.agents.conversation import Conversation
from app.agents.interface import RunResult
from app.agents.notices import NOTICE_CHARS, noticed_limit
from app.agents.process import AgentProcess, describe_exit
from app.agents.program import Job, Program
from app.agents.prompts import PLAN_NOTE
from app.agents.report import Report
from app.core.failures import ContextTooLong, Fault, UsageLimit
from app.core.text import clean
from app.core.usage import UNKNOWN_USAGE
from app.llm.refusals import is_too_large

PLACEHOLDER = "{prompt}"
LONGEST_ARGUMENT = 128 * 1024 - 1  # bytes, on Linux
ARGUMENT_TOKENS = 60_000  # a context whose questions fit in one argument
LONGEST_LINE = 1024 * 1024
MOST_UNREADABLE = 4096


def command_line(program: Program, job: Job, conversation: Conversation) -> tuple[list[str], bytes]:
    """The arguments, and what goes to standard input."""
    note = PLAN_NOTE if job.role == "plan" else ""
    template = max((each for each in program.argv if PLACEHOLDER in each), key=len, default=None)
    if template is None:
        return program.argv, clean(job.recap or conversation.replay(job.prompt, job.briefing) + note).encode()
    # The transcript gives way to the prompt. A character takes up to four bytes.
    room = (LONGEST_ARGUMENT - len(clean(template + job.prompt + job.briefing + note).encode()) - 1024) // 4
    told = conversation.replay(job.prompt, job.briefing, room) if room > 0 else job.prompt
    prompt = clean(job.recap or told + note)
    argv = [each.replace(PLACEHOLDER, prompt) for each in program.argv]
    if any(len(each.encode()) > LONGEST_ARGUMENT for each in argv):
        raise Fault(
            f"The prompt is too long for one argument (128 KiB). Remove {PLACEHOLDER} from "
            f"[agents.{program.name}], so that the prompt goes to standard input."
        )
    return argv, b""


async def run_command(
    process: AgentProcess, stdin: bytes, program: Program, job: Job, report: Report
) -> RunResult:
    process.stderr_is_life = True
    process.write(stdin)
    process.close_stdin()
    await _relay_output(process, report)
    code = await process.exit_code()
    errors = await process.last_words() if code != 0 or program.limit_pattern else ""
    if limit := noticed_limit(program, report, report.reply, errors):
        raise limit
    if code != 0:
        said = report.safe(errors or report.reply, 1500) or "It printed nothing."
        if code == os.EX_TEMPFAIL:
            raise UsageLimit(f"The agent {process.name!r} reported a limit (exit code {code}): {said}")
        is_full = is_too_large(errors[-NOTICE_CHARS:]) or is_too_large(report.reply[-NOTICE_CHARS:])
        raise (ContextTooLong if is_full else Fault)(
            f"The agent {process.name!r} {describe_exit(code)}: {said}"
        )
    report.spent(UNKNOWN_USAGE)
    return RunResult(report.reply or None, plan_mode=True) if job.role == "plan" else RunResult()


async def _relay_output(process: AgentProcess, report: Report) -> None:
    decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
    line_length = unreadable = 0
    while chunk := await process.stdout.read(64 * 1024):
        process.heard()
        text = clean(decoder.decode(chunk))
        _, newline, rest = text.rpartition("\n")
        line_length = len(rest) + (0 if newline else line_length)
        unreadable += text.count("\ufffd")
        if line_length > LONGEST_LINE:
            raise Fault(f"The agent {process.name!r} printed a line of more than {LONGEST_LINE >> 20} MiB.")
        if unreadable > MOST_UNREADABLE:
            raise Fault(f"The agent {process.name!r} printed binary data, not UTF-8 text.")
        report.text(text)
