"""The step that prompts the agent, and waits until it stops."""

from app.agents.interface import RunRequest
from app.core.cycle import Halted
from app.core.failures import Fault, Stopped
from app.core.frames import NotKept, RunStart
from app.core.turn.events import AgentFinished
from app.core.turn.opening import agent_prompt
from app.core.turn.state import RunAgent
from app.core.usage import CUT_OFF_USAGE
from app.supervisor.turn.recorder import Recorder
from app.supervisor.turn.running import RunningTurn


def run_agent(turn: RunningTurn, step: RunAgent) -> AgentFinished | Halted:
    if halt := turn.halt_by_goal(turn.goal()):
        return halt
    state, run, stop = turn.state, turn.state.run, turn.lease.stop
    if step.prompt_sent and turn.lease.crashes:
        turn.spend(CUT_OFF_USAGE)
    if unkept := turn.workspace.begin_run(state.number, state.run_number, stop):
        turn.lease.emit(NotKept.of(unkept))
    if stop.is_set():
        raise Stopped
    turn.lease.emit(RunStart(state.run_number, run.purpose, run.plan_mode, step.prompt_sent, run.prompt))
    request = RunRequest(*agent_prompt(state, step), run.plan_mode, turn.secrets)
    recorder, result = Recorder(turn, step.activity), None
    try:
        with turn.timed():
            result = turn.service.roster.agent(state.options.agent, turn.workspace).run(
                request, recorder, stop
            )
    finally:
        recorder.close(completed=result is not None)
    limit = turn.service.settings.max_prompt_bytes
    if result.plan and len(result.plan) > limit:
        raise Fault(f"The agent's plan is over the limit of {limit} bytes (max_prompt_bytes).")
    return AgentFinished(result.plan, result.plan_mode)
