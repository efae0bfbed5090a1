"""Frames as a story. The service speaks at the margin; all that the agent says is indented."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Group, RenderableType
from rich.filesize import decimal
from rich.live import Live
from rich.padding import Padding
from rich.spinner import Spinner
from rich.text import Text

from app.cli.client.api import Json
from app.cli.display import phrases
from app.cli.display.checks import CheckTeller
from app.cli.display.family import FamilyTeller
from app.cli.display.inert import inert, one_line
from app.cli.display.screen import Screen
from app.cli.display.unkept import unkept_lines
from app.core import amounts
from app.core.performer import Performer
from app.core.text import count

INDENT = "  "
LONGEST_LINE = 4000
OUTPUT_LINES = 6
TITLE_CHARS = 30
SUBGOALS = "Subgoals"
SNAPSHOT = "Taking a snapshot of the folder"
AFTER_A_CHECK = {
    "baseline": "Preparing the workspace",
    "run": "Checking the work",
    "goal": "Judging the goal",
    "landing": "Landing a subgoal",
}
REMEMBERED_CHARS = 256 * 1024  # as long as a plan may be by default


class Narrator:
    def __init__(self, screen: Screen, goal: Json | None) -> None:
        self._screen, self._goal = screen, goal
        self._unfinished_line = ""
        self._said: deque[str] = deque(maxlen=REMEMBERED_CHARS)  # in this run, without whitespace
        self._turn_id: str | None = None
        self._origin: str | None = None
        self._ending: Json | None = None
        self._performer: Json | None = None
        self._tools: dict[str, str] = {}
        self._checks = CheckTeller(screen)
        self._family = FamilyTeller(screen, goal)
        self._heading: str | None = None
        self._spinner = Spinner("dots", Text("Waiting for the turn to start", "dim"), style="dim")

    @contextmanager
    def telling(self) -> Iterator[None]:
        """On a terminal, the last lines show the sentence being written and what is going on."""
        console = self._screen.console
        live = Live(console=console, get_renderable=self._footer, transient=True, refresh_per_second=8)
        if console.is_interactive:
            live.start()
            console.show_cursor()  # or a kill would leave it hidden
        try:
            yield
        finally:
            self._end_line()
            live.stop()

    def tell(self, frame: Json) -> None:
        kind, data = frame["type"], frame["data"]
        if kind not in ("turn_queued", "turn_finished"):
            self._turn_id = frame["turn_id"] or self._turn_id
        elif frame["turn_id"] != self._turn_id:
            return  # it is queued, or was dropped from the queue
        if kind == "text_delta":
            self._write(data["text"])
        elif kind != "thinking_delta":
            self._end_line()
            self._tell_of_files(kind, data)
            self._tell_of_agent(kind, data)
            self._tell_of_cycle(kind, data)

    def _tell_of_files(self, kind: str, data: Json) -> None:
        match kind:
            case "snapshot_progress":
                if self._heading != SNAPSHOT:  # the spinner shows only on a terminal
                    self._head(SNAPSHOT, "dim")
                self._await(f"{decimal(data['done_bytes'])} of {decimal(data['total_bytes'])} read")
            case "not_kept":
                self._head("No snapshot holds these, so a rollback cannot restore them", "yellow")
                for line in unkept_lines(data):
                    self._screen.say(line, lead=INDENT)

    def _tell_of_agent(self, kind: str, data: Json) -> None:
        screen = self._screen
        match kind:
            case "run_start":
                doing = "planning" if data["plan_mode"] else "working"
                self._head(f"Agent, {doing}{' again after an interruption' if data['resumed'] else ''}")
                if data["purpose"] == "request" and self._origin == "user":
                    screen.brief(data["prompt"], "dim", f"{INDENT}> ", "dim")
                self._await(f"The agent is {doing}")
                self._said.clear()
            case "agent_ready" if data != self._performer:
                self._performer = data
                screen.say(f"{Performer(**data)}.", "dim", INDENT)
            case "agent_limited" if data["successor"]:
                until = f" until {phrases.clock(data['until'])}" if data["until"] else ""
                self._head(
                    f"{data['agent']} is at its limit{until}, so {data['successor']} takes over", "yellow"
                )
                screen.say(data["reason"], "dim", INDENT)
            case "run_end":
                self._tools.clear()
                self._await("Checking the work")
            case "tool_call":
                self._tools[data["id"]] = data["title"]
                screen.brief(data["title"], "dim", f"{INDENT}• ", "cyan")
            case "tool_result" if data["failed"]:
                last_line = data["output"].strip().removesuffix("```").rstrip().rpartition("\n")[2]
                title = self._tools.get(data["id"], "")
                title = title if len(title) <= TITLE_CHARS else f"{title[:TITLE_CHARS]}…"
                screen.brief(f"{title} failed: {last_line}", "dim", "  ! ", "red")
            case "plan_submitted" if "".join(data["text"].split()) in "".join(self._said):
                self._head("Plan submitted, as written above")
            case "plan_submitted":
                self._head("Plan")
                screen.say(data["text"].strip(), lead=INDENT)

    def _tell_of_cycle(self, kind: str, data: Json) -> None:
        screen = self._screen
        match kind:
            case "subgoal_updated":
                if self._heading != SUBGOALS:
                    self._head(SUBGOALS)
                self._family.tell(data)
                self._await("The subgoals are at work")
            case "turn_started" if data["origin"] == "landing":  # its subgoal's row tells of it
                self._origin = data["origin"]
            case "autopilot_done" | "turn_finished" if self._origin == "landing":
                self._await("Going on with the goal")
            case "check_result" if data["stage"] == "landing":  # so too of a failure
                self._await(AFTER_A_CHECK["landing"])
            case "turn_started":
                self._head(f"Turn {data['number']} {phrases.ORIGINS.get(data['origin'], '')}", "bold blue")
                self._await("Preparing the workspace")
                self._origin = data["origin"]
                self._checks = CheckTeller(screen)
            case "turn_waiting":
                self._tell_ending()
                until = f" until {phrases.clock(data['until'])}" if data["until"] else ""
                screen.say(f"Waiting{until}. {data['reason']}", "yellow")
                self._await("Waiting")
            case "turn_finished":
                self._ending = data
                is_judged = self._goal and self._goal["status"] == "active"
                if is_judged and not data["reason"]:
                    self._tell_ending()
                self._await("Judging the goal" if is_judged else "The turn has ended")
            case "setup_start":
                screen.brief(data["command"], "", f"{INDENT}Setup: ", "dim")
                self._await(f"Setting up: {data['command']}")
            case "check_start":
                self._await(f"Checking: {data['command']}")
            case "check_result":
                self._check(data)
            case "autopilot_review_start":
                self._head(f"Review of the {data['subject']}, round {data['round']} of {data['limit']}")
                self._await("The reviewer is reading")
            case "autopilot_review_part":
                self._await(f"The reviewer has read {data['done']} of {data['total']} parts")
            case "doubt":
                screen.say(data["text"], "yellow", "  ! ", "yellow")
            case "autopilot_prompted" if data.get("forced"):
                screen.say("The reviewer approved, but the evidence above sends it back.", "yellow", INDENT)
            case "autopilot_prompted":
                screen.say("Sent back:", "yellow", INDENT)
                screen.say(data["body"].strip(), lead=INDENT * 2)
            case "autopilot_done":
                screen.say("All clear.", "green", INDENT)
            case "autopilot_plan_accepted":
                screen.say("Plan accepted.", "green", INDENT)
            case "autopilot_ignored":
                screen.say("Nothing to review.", lead=INDENT)
            case "autopilot_human":
                screen.say("A person is needed.", "yellow", INDENT)
            case "plan_resolved" if data["by"] == "user":
                self._head(f"Plan {data['decision']} by the user", "")
            case "goal_updated":
                self._judgement(data)
            case "stream_gap":
                self._head(f"Some output was lost with Redis's data (from frame {data['from']}).", "yellow")

    def _check(self, check: Json) -> None:
        stage = check["stage"]
        heading = {"baseline": "Checks before the agent starts", "goal": "Checks for the judge"}.get(
            stage, "Checks"
        )
        if heading != self._heading:
            self._head(heading)
        self._checks.tell(check)
        self._await(AFTER_A_CHECK[stage])

    def _judgement(self, goal: Json) -> None:
        known, self._goal = self._goal, goal
        self._family.note_goal(goal)
        if not (known and goal["last_verdict"] and goal["status"] == "active"):
            return  # the closing summary has the last one
        if (goal["turns_used"], goal["last_verdict"]) != (known["turns_used"], known["last_verdict"]):
            self._head(f"Judge, after {goal['turns_used']} of {count(goal['turn_budget'], 'turn')}")
            reason = "\n".join(goal["last_verdict"]["reason"].strip().splitlines()[:OUTPUT_LINES])
            self._screen.say(reason, "", f"{INDENT}Not yet: ", "yellow")
            self._screen.say(amounts.spending(goal["usage"], goal), "dim", INDENT)

    def _tell_ending(self) -> None:
        """Put off until the story goes on. If it does not, the closing summary tells it."""
        ending, self._ending = self._ending, None
        if ending:
            changed = count(ending["files_changed"], "file")
            doubts = f" and {count(len(ending['doubts']), 'doubt')}" if ending.get("doubts") else ""
            self._head(f"The turn ended as {ending['outcome']}, with {changed} changed{doubts}", "dim")
            if ending["reason"]:
                self._screen.say(ending["reason"].strip(), lead=INDENT)

    def _head(self, heading: str, style: str = "bold") -> None:
        self._tell_ending()
        self._heading = heading
        self._screen.say(f"\n{heading}", style)

    def _await(self, activity: str) -> None:
        self._spinner.update(text=Text(one_line(activity[:200]), "dim"))

    def _write(self, text: str) -> None:
        self._said.extend("".join(text.split()))
        whole, newline, self._unfinished_line = (self._unfinished_line + text).rpartition("\n")
        if newline:
            self._screen.say(whole.removesuffix("\r"), lead=INDENT)
        if len(self._unfinished_line) > LONGEST_LINE:
            self._end_line()

    def _end_line(self) -> None:
        line, self._unfinished_line = self._unfinished_line, ""
        if line.strip():
            self._screen.say(line, lead=INDENT)

    def _footer(self) -> RenderableType:
        line = inert(self._unfinished_line)
        above = [Padding.indent(Text(line), len(INDENT))] if line else self._family.live_rows()
        return Group(*above, self._spinner)
