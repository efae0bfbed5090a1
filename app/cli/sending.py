"""From a session's work to a pull request."""

import base64
import os
import re
from pathlib import Path
from urllib.parse import unquote_to_bytes

from app.cli.client.api import Api, Json
from app.cli.display import phrases
from app.cli.display.screen import Screen
from app.cli.forges import Forge, Request, forge_for
from app.core.commits.message import CommitMessage
from app.core.failures import Fault
from app.core.markdown import prose
from app.core.prompts import bullets, paragraphs
from app.workspace.git.sending.branch import Branch
from app.workspace.git.sending.record import Sent
from app.workspace.git.sending.work import Work, submodules, work_between, work_of
from app.workspace.git.users_git import UsersGit
from app.workspace.interface import FileEdit, FileSide
from app.workspace.snapshots.entries import some_of

REPORT_START, REPORT_END = "<!-- autopilot report -->", "<!-- end of autopilot report -->"
PARAGRAPH_CHARS = 1500


class ServedWork:
    """Implements `SessionWork`."""

    def __init__(self, api: Api, session: Json, repository: UsersGit, message: str | None) -> None:
        self._message = message
        self._api, self._git, self._path = api, repository, f"/sessions/{session['id']}"
        self._folder = Path(session["workspace"]).relative_to(repository.top)
        self._whole = api.get(f"{self._path}/proposal")
        self.session_id, self.ref = session["id"], session["ref"]
        self.last_turn, self.not_approved = self._whole["last_turn"], self._whole["not_approved"]
        self.report: str = self._whole["report"]
        self.left_out = [self._from_top(each) for each in self._whole["left_out"]]
        self.written = [self._from_top(each["path"]) for each in self._whole["files"]]
        turns = api.items(f"{self._path}/turns") if session["isolated"] else ()
        self._commits: dict[int, str] = {each["number"]: each["commit"] for each in turns if each["commit"]}
        self.clone_tip = next(reversed(self._commits.values()), None)
        if not (self.written or self.clone_tip):
            raise Fault(
                "The session has changed no file that a commit could hold, so there is nothing to send."
            )

    def start(self) -> str:
        name = f"refs/autopilot/{self.session_id}/start" if self.clone_tip else "HEAD"
        if commit := self._git.answer("rev-parse", "-q", "--verify", name):
            return commit
        way_on = "The session's next turn puts it there." if self.clone_tip else "Commit and push once first."
        raise Fault(f"{self._git.top} has no commit at {name}. {way_on}")

    def after(self, turn: int) -> Work:
        start = self.start()
        if self.clone_tip:
            earlier = [commit for number, commit in self._commits.items() if number <= turn]
            return work_between(self._git, earlier[-1] if earlier else start, self.clone_tip)
        files = (self._api.get(f"{self._path}/proposal", after_turn=turn) if turn else self._whole)["files"]
        edits = [
            FileEdit(self._from_top(it["path"]), _side(it["before"]), _side(it["after"])) for it in files
        ]
        folders = submodules(self._git)
        if inside := [each.path for each in edits if each.path.startswith(folders)]:
            raise Fault(
                f"The work changes a submodule, in {some_of(inside)}. Nothing was sent. "
                "Commit and push that part in the submodule, and then the rest, yourself."
            )
        return work_of(self._git, edits)

    def message(self, after_turn: int) -> CommitMessage:
        if self._message:
            subject, _, body = self._message.partition("\n")
            return CommitMessage(subject.strip(), body.strip())
        return CommitMessage(**self._api.post(f"{self._path}/commit-message", after_turn=after_turn))

    def _from_top(self, quoted: str) -> str:
        return str(self._folder / os.fsdecode(unquote_to_bytes(quoted)))


def send(api: Api, screen: Screen, session: Json, name: str | None, draft: bool, text: str | None) -> None:
    repository = UsersGit(Path(session["workspace"]))
    work = ServedWork(api, session, repository, text and text.strip())
    if work.not_approved and not draft:
        short = phrases.short_id(session)
        raise Fault(
            f"The work is not approved: {work.not_approved}. Nothing was sent. "
            f"`autopilot report {short}` has more, and `autopilot pr {short} --draft` sends it as a draft."
        )
    if not session["isolated"]:
        repository.refuse_to_run({*work.written, *work.left_out})
    branch = Branch(repository, work, name, draft)
    remote = branch.destination.fork
    forge = forge_for(branch.destination.base.url, remote.url)
    request, problem = None, None
    if forge and forge.is_installed():
        try:  # also for a new branch: a program that is not signed in is as good as none
            request = forge.find(branch.earlier.branch if branch.earlier else remote.default or "main")
        except Fault as fault:
            problem = str(fault)
    sent, message = branch.send(was_merged=bool(request and request.state == "merged"))
    screen.field("Commit", f"{sent.commit[:12]} {message.subject}" if message else "nothing new")
    screen.field("Branch", f"{sent.branch} on {remote.name}, for {sent.target}")
    if work.left_out:
        screen.field("Left out", f"{some_of(work.left_out)} (ignored, or not for a commit)")
    if forge is None:
        screen.say(f"Open the request from that branch where {remote.name} is hosted.")
        return
    if problem or not forge.is_installed():
        screen.say(problem or f"{forge.program} is not installed.", "yellow")
        screen.say(f"Once {forge.program} works, this opens the request too. Until then, open it here:")
        screen.commands(forge.link(sent.branch, sent.target))
        return
    is_same = request and request.state == "open" and branch.earlier and branch.earlier.branch == sent.branch
    try:
        _request(screen, forge, sent, request if is_same else None, work.report, draft)
    except Fault as fault:
        raise Fault(
            f"{fault}\nThe branch is pushed. Run this again once {forge.program} works, "
            f"or open the request at {forge.link(sent.branch, sent.target)}"
        ) from None


def _request(
    screen: Screen, forge: Forge, sent: Sent, request: Request | None, report: str, draft: bool
) -> None:
    marked = paragraphs(REPORT_START, report.strip(), REPORT_END)
    if request is None:
        url = forge.open(
            sent.branch, sent.target, sent.title, paragraphs(_as_markdown(sent.description), marked), draft
        )
    else:
        url = request.url
        forge.update(request, with_report(request.body, marked), draft)
    screen.field("Updated" if request else "Opened", url + " (a draft)" * draft, "cyan")


def with_report(body: str, marked: str) -> str:
    """What people wrote around the old report stays."""
    above, _, rest = body.partition(REPORT_START)
    return paragraphs(above.strip(), marked, rest.rpartition(REPORT_END)[2].strip())


def _as_markdown(body: str) -> str:
    """A commit's body, in which nothing can mention a person, close an issue or load an image."""
    parts = []
    for paragraph in body.split("\n\n"):
        first, *items = (prose(each, PARAGRAPH_CHARS) for each in re.split(r"(?m)^[-*] ", paragraph))
        parts += [first, bullets(items)]
    return paragraphs(*parts)


def _side(side: Json | None) -> FileSide | None:
    return FileSide(side["mode"], base64.b64decode(side["content"])) if side else None
