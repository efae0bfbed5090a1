"""The step that prompts the agent, and waits until it stops."""

import time
from dataclasses import replace

from app.agents.interface import RunRequest
from app.core.cycle import Halted
from app.core.doubts import killed_job
from app.core.failures import Fault, OverResourceLimit, Stopped, UsageLimit
from app.core.fallback import Limit, agents_to_try, all_limited
from app.core.frames import DoubtRaised, NotKept, RunStart
from app.core.goal import Goal
from app.core.turn.events import AgentFinished, LimitReached
from app.core.turn.opening import agent_prompt
from app.core.turn.state import RunAgent
from app.core.usage import CUT_OFF_USAGE
from app.supervisor.turn.recorder import Recorder
from app.supervisor.turn.running import RunningTurn


def confirm_choices(turn: RunningTurn, goal: Goal | None) -> None:
    """Before any run, so that a wrong model of a fallback, reviewer or judge does not show only at night."""
    options = turn.state.options
    advisers = [*([options.reviewer] if options.autopilot else []), *([goal.judge] if goal else [])]
    turn.service.roster.confirm_choices(
        options, advisers, turn.workspace, Recorder(turn, ""), turn.lease.stop
    )


def run_agent(turn: RunningTurn, step: RunAgent) -> AgentFinished | Halted:
    """On a usage limit the next agent that the user named takes the same run over."""
    if step.prompt_sent and turn.lease.crashes:
        turn.spend(CUT_OFF_USAGE)
    lineup = turn.service.roster.lineup(turn.state.options.agent)
    if len(lineup) == 1:
        return _run(turn, lineup[0])
    names = agents_to_try(lineup, turn.state.agent.limits, time.time())
    for name, successor in zip(names, [*names[1:], None], strict=True):
        try:
            return _run(turn, name)
        except UsageLimit as reached:
            limit = Limit.of(name, reached, time.time())
            turn.apply(LimitReached(replace(limit, reason=turn.safe(limit.reason)), successor))
    raise all_limited([each for each in turn.state.agent.limits if each.agent in lineup])


def _run(turn: RunningTurn, name: str) -> AgentFinished | Halted:
    if halt := turn.halt_by_goal(turn.goal()):
        return halt
    state, step, run, stop = turn.state, turn.state.step, turn.state.run, turn.lease.stop
    assert isinstance(step, RunAgent)
    if unkept := turn.workspace.begin_run(state.number, state.run_number, stop):
        turn.lease.emit(NotKept.of(unkept))
    if stop.is_set():
        raise Stopped
    turn.lease.emit(RunStart(state.run_number, run.purpose, run.plan_mode, step.prompt_sent, run.prompt))
    prompt, conversation, briefing = agent_prompt(state, step)
    request = RunRequest(prompt, conversation, run.plan_mode, turn.secrets, briefing)
    recorder, result = Recorder(turn, step.activity), None
    try:
        with turn.timed():
            agent = turn.service.roster.agent(name, turn.workspace, state.options)
            result = agent.run(request, recorder, stop)
    except OverResourceLimit:
        recorder.spent(CUT_OFF_USAGE)  # also if it had not yet said a word
        raise
    finally:
        recorder.close(completed=result is not None)
    limit = turn.service.settings.max_prompt_bytes
    if result.plan and len(result.plan) > limit:
        raise Fault(f"The agent's plan is over the limit of {limit} bytes (max_prompt_bytes).")
    doubts = tuple(map(killed_job, result.killed))
    for doubt in doubts:
        turn.lease.emit(DoubtRaised(doubt.kind, doubt.text, doubt.paths))
    return AgentFinished(result.plan, result.plan_mode, doubts)
