"""Following work to its end. The stream shows it, but the record says when it is over: frames can be lost."""

import shlex
import time
from collections.abc import Callable
from contextlib import closing, nullcontext, suppress
from dataclasses import dataclass
from threading import Event
from typing import NoReturn

from app.cli.client.api import Api, Json, ServiceDown
from app.cli.client.lookup import latest_turn
from app.cli.client.shown_plans import note_shown
from app.cli.client.staleness import restart_advice
from app.cli.client.stream import Silence, Stream
from app.cli.display import phrases, summaries
from app.cli.display.narrator import Narrator
from app.cli.display.screen import Screen, print_json
from app.cli.exit_codes import Exit, goal_exit, turn_exit

LOOK_AGAIN_S = 5
MILESTONES = ("turn_finished", "goal_updated", "stream_gap")


@dataclass
class Work:
    """A turn or a goal. A turn that ran under a goal is followed on, as that goal."""

    turn: Json | None = None
    goal: Json | None = None


class Follower:
    def __init__(self, api: Api, session: Json, work: Work, after: int, as_json: bool) -> None:
        self._api, self._session, self._work = api, session, work
        self._path = f"/sessions/{session['id']}"
        self._stream = Stream(api, session["id"], after)
        self._screen, self._notes = Screen(stderr=as_json), Screen(stderr=True)
        self._narrator = None if as_json else Narrator(self._screen, work.goal)
        self._plan_shown: int | None = None
        self._ended_turn: str | None = None
        self._queued_at_last_look: str | None = None
        self._delay_explained = False

    def follow(self, interrupt: Event | None = None) -> NoReturn:
        """With `interrupt`, Ctrl-C cancels the work. Without, it only stops the watching."""
        try:
            with self._narrator.telling() if self._narrator else nullcontext():
                self._listen(interrupt or Event())
                self._catch_up()
        except KeyboardInterrupt:
            self._screen.say("\nNo longer watching." + ("" if interrupt else " The work goes on."))
            self._screen.commands(f"autopilot watch {phrases.short_id(self._session)}")
            raise
        code = self._sum_up()
        raise SystemExit(Exit.CANCELLED if interrupt and interrupt.is_set() else code)

    def _listen(self, interrupt: Event) -> None:
        looked_at, connected, cancelled = float("-inf"), True, False
        with closing(self._stream.live()) as events:
            for event in events:
                if interrupt.is_set() and not cancelled:
                    self._cancel()
                    cancelled = True
                if connected != (connected := event is not Silence.DISCONNECTED):
                    self._note("The service is back." if connected else "Lost the service. Waiting for it.")
                if isinstance(event, dict):
                    self._show(event)
                is_milestone = isinstance(event, dict) and event["type"] in MILESTONES
                if connected and (is_milestone or time.monotonic() - looked_at > LOOK_AGAIN_S):
                    looked_at = time.monotonic()
                    with suppress(ServiceDown):
                        if self._is_over():
                            return
                        if not is_milestone:
                            self._explain_delay()

    def _explain_delay(self) -> None:
        """Once, if two looks find the same turn due and not taken. The service cannot tell why."""
        if self._delay_explained:
            return
        session = self._api.get(self._path)
        turn = self._api.get(f"/turns/{session['turn_id']}") if session["turn_id"] else None
        queued = turn["id"] if turn and turn["status"] == "queued" else None
        if queued and queued == self._queued_at_last_look:
            self._delay_explained = True
            self._note(
                f"No worker has taken the turn yet: those of the pool {session['pool']!r} are busy, or "
                f"it has none. `autopilot worker --pool {shlex.quote(session['pool'])}` starts one."
            )
        self._queued_at_last_look = queued

    def _catch_up(self) -> None:
        for frame in self._stream.rest() if not self._heard_the_end() else ():
            self._show(frame)
            if self._heard_the_end():
                return

    def _heard_the_end(self) -> bool:
        work = self._work
        return bool(not work.goal and work.turn and work.turn["id"] == self._ended_turn)

    def _cancel(self) -> None:
        self._note("Cancelling.")
        try:
            self._api.url()
            self._api.post(f"{self._path}/cancel")
        except ServiceDown:
            self._note("The service is away, so the work was NOT cancelled.")
            self._screen.commands(f"autopilot cancel {phrases.short_id(self._session)}")
            raise SystemExit(Exit.CANCELLED) from None

    def _is_over(self) -> bool:
        api, work = self._api, self._work
        if work.turn:
            work.turn = turn = api.get(f"/turns/{work.turn['id']}")
            if turn["status"] != "finished":
                return False
            if turn["goal_id"]:
                work.turn, work.goal = None, api.get(f"/goals/{turn['goal_id']}")
            elif turn["outcome"] == "superseded" and (
                successor := api.first(f"{self._path}/turns", cursor=turn["number"])
            ):
                work.turn = successor
                return self._is_over()
            else:
                work.goal = None
        return work.goal is None or self._goal_rests(work.goal["id"])

    def _goal_rests(self, goal_id: str) -> bool:
        self._work.goal = goal = self._api.get(f"/goals/{goal_id}")
        if goal["status"] == "active":
            return False
        running = self._api.get(self._path)["turn_id"]  # a pause lets its run finish
        return not running or self._api.get(f"/turns/{running}")["goal_id"] != goal_id

    def _show(self, frame: Json) -> None:
        show: Callable[[Json], None] = self._narrator.tell if self._narrator else print_json
        show(frame)
        if frame["type"] == "plan_submitted":
            self._note_plan(frame["data"])
        elif frame["type"] == "turn_finished":
            self._ended_turn = frame["turn_id"]

    def _note_plan(self, plan: Json) -> None:
        self._plan_shown = plan["generation"]
        note_shown(self._api.home, self._session["id"], plan["generation"])

    def _note(self, text: str) -> None:
        # On a terminal it must pass through the console that draws the spinner.
        (self._screen if self._screen.is_terminal else self._notes).say(text, "yellow")

    def _sum_up(self) -> Exit:
        api, screen, goal = self._api, self._screen, self._work.goal
        session = api.get(self._path)
        if (plan := session["pending_plan"]) and plan["generation"] != self._plan_shown:
            summaries.show_plan(screen, plan)
            self._note_plan(plan)
        if goal:
            turns = [turn for turn in api.items(f"{self._path}/turns") if turn["goal_id"] == goal["id"]]
            turns = [turn for turn in turns if turn["started_at"]]
            summaries.sum_up_goal(screen, goal, turns)
            code = goal_exit(goal)
        else:
            assert self._work.turn
            turns = [self._work.turn]
            summaries.sum_up_turn(screen, session, turns[0])
            code = turn_exit(turns[0], session)
            goal = api.get(f"/goals/{session['goal_id']}") if session["goal_id"] else None
        if code == Exit.ERROR and (advice := restart_advice(api.settings)):
            screen.say(advice, "yellow")
        recent = api.get(f"{self._path}/turns", order="newest", limit=10)["items"]
        changed = any(turn["files_changed"] for turn in (*turns, *recent))
        summaries.show_next(screen, session, latest_turn(api, session, recent), goal, changed)
        return code
