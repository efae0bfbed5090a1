"""The service with stand-ins for the agent, the reviewer and the workspace. All else is real.

A session's `env` sets their behaviour: FIXES, the reviews that prompt before one approves; STEP_S, the
length of each run and review; and STREAM, "COUNT INTERVAL" of timestamped text frames in each run.
"""

import time
from dataclasses import replace

from app.agents.interface import Reply, RunResult
from app.core.evidence import Changes
from app.core.failures import Stopped
from app.workspace.interface import RunChanges
from tests.support.rig import command_of, serve

COMMAND = command_of(__name__)
KILOBYTE = "0123456789abcde\n" * 64


class StandIn:
    """The workspace, and also the agent and reviewer that work in it."""

    at_once = 1

    def __init__(self, _session_id, options, _on_blocked=None):
        self._env = options.env

    def _work(self, stop, seconds=None):
        seconds = float(self._env.get("STEP_S", 0)) if seconds is None else seconds
        if seconds and stop.wait(seconds):
            raise Stopped

    def run(self, request, observer, stop):
        if request.plan_mode:
            return RunResult("The plan.", plan_mode=True)
        count, interval = self._env.get("STREAM", "0 0").split()
        for _ in range(int(count)):
            self._work(stop, float(interval))
            observer.tool_result(repr(time.time()), False, KILOBYTE[:100])
        self._work(stop)
        observer.text(KILOBYTE)
        return RunResult()

    def context_tokens(self, _stop):
        return None

    def ask(self, question, _spend, stop):
        messages = question.messages
        self._work(stop)
        keyword = "PROMPT" if len(messages) // 2 < int(self._env.get("FIXES", 0)) else "ALL_CLEAR"
        return Reply(f"{keyword}\n{KILOBYTE}")

    def end_run(self, *_):
        return RunChanges(Changes(), Changes(), ())

    def changes(self, *_):
        return Changes()

    def file_changes(self, *_):
        return []

    def project_rules(self, _turn):
        return {}

    def files(self, _turn):
        return None

    def fingerprint(self):
        return ""

    def tampered(self):
        return ()

    def prepare(self, *_):
        pass

    warm_up = begin_turn = begin_run = finish_turn = prepare


def build(settings):
    from app.wiring import build_service

    service = replace(build_service(settings), workspace=StandIn)
    service.roster.agent = service.roster.adviser = lambda _name, workspace, *_: workspace
    return service


def main():
    serve(__name__, build)
