"""A turn's first state, and the prompt that each of its runs gets."""

from dataclasses import dataclass, replace

from app.core import prompts
from app.core.causes import Reason
from app.core.cycle import Cycle, Finish, Run
from app.core.evidence_prompts import build_briefing, describe_blocked
from app.core.goal import Goal, with_goal_checks
from app.core.options import SessionOptions
from app.core.outcomes import Origin
from app.core.turn.memory import Matter, Memory
from app.core.turn.state import AgentState, Prepare, ReviewState, RunAgent, TurnState, WorkState
from app.core.usage import CUT_OFF_USAGE


@dataclass(frozen=True, slots=True)
class TurnRequest:
    id: str
    number: int
    origin: Origin
    prompt: str
    request: str | None = None  # what the reviewer holds the work to, if that is not the prompt
    plan: bool = False
    goal_id: str | None = None


def open_turn(turn: TurnRequest, options: SessionOptions, memory: Memory, goal: Goal | None) -> TurnState:
    """`goal` is the session's live one."""
    if goal and goal.id == turn.goal_id:
        options = with_goal_checks(options, goal)
    cycle = Cycle(
        _request(turn, memory),
        Run(turn.prompt, "request", turn.plan),
        options.max_rounds,
        reviewed=options.autopilot,
        person_approves_plans=options.plan_approval == "human",
    )
    unheard = [each for each in memory.unheard if each != prompts.without_preamble(turn.prompt)]
    questions = [each.reason.text for each in _attended(turn, memory) if each.reason.cause == "question"]
    agent = AgentState(
        conversation=None if turn.origin == "plan_accept" else memory.conversation,
        missed=prompts.service_note(
            prompts.describe_questions(questions),
            prompts.describe_unheard(unheard),
            describe_blocked(memory.blocked, options),
            *memory.rollbacks,
        ),
        briefed=not memory.unheard,
        plan_mode=turn.plan,
        limits=memory.limits,
    )
    review = ReviewState(unapproved_since=memory.unapproved_since, findings=memory.findings)
    in_vain = memory.runs_without_program if turn.origin == "continuation" else 0
    work = WorkState(earlier_turn=memory.baseline_turn, runs_without_program=in_vain)
    return TurnState(turn.id, turn.number, turn.goal_id, options, cycle, Prepare(), agent, review, work)


def given_up(state: TurnState, reason: Reason) -> TurnState:
    """The turn had started, and what it did is not known. It goes to a person, and is not run again."""
    cycle, work = replace(state.cycle, step=Finish("human", reason)), replace(state.work, cut_off=True)
    return replace(state, cycle=cycle, run_step=None, work=work, usage=CUT_OFF_USAGE, uncharged=CUT_OFF_USAGE)


def agent_prompt(state: TurnState, step: RunAgent) -> tuple[str, str | None, str]:
    """What the agent is told, in which conversation, and the briefing if that has had it already."""
    run, agent, options = state.run, state.agent, state.options
    # The planning conversation is kept until a fresh one has been prompted.
    conversation = None if run.purpose == "implement" and not step.prompt_sent else agent.conversation
    briefed = conversation and agent.briefed
    briefing = build_briefing(state.work.baseline, options)
    prompt = prompts.paragraphs(
        prompts.build_resume_prompt(run.prompt) if step.prompt_sent else run.prompt,
        agent.missed if run.purpose == "request" else "",
        prompts.service_note(describe_blocked(state.work.blocked, options)),
        "" if briefed else briefing,
    )
    return prompt, conversation, briefing if briefed else ""


def _attended(turn: TurnRequest, memory: Memory) -> list[Matter]:
    return [each for each in memory.matters if turn.origin == "user" and each.last_turn < turn.number]


def _request(turn: TurnRequest, memory: Memory) -> str:
    request = turn.request or prompts.without_preamble(turn.prompt)
    attended = [(each.request, each.reason.text) for each in _attended(turn, memory)]
    if turn.origin == "user" and (unfinished := memory.unfinished or next(reversed(attended), None)):
        sent_before = any(each.last_turn >= turn.number for each in memory.matters)
        request = prompts.build_follow_up_request(*unfinished, turn.prompt, sent_before)
    # An unfinished request may tell of a rollback already.
    return prompts.paragraphs(request, *(each for each in memory.rollbacks if each not in request))
