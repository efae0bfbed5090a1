"""What follows from a turn's end, for its session and its goal."""

from dataclasses import replace

from app.core.causes import Reason
from app.core.cycle import Finish
from app.core.doubts import Doubt, lasting, ranked
from app.core.evidence import Evidence
from app.core.found_commands import unchecked
from app.core.futility import missing_waiver
from app.core.goal import CHECKS_JUDGE, FINISHED, Goal
from app.core.outcomes import SETTLED
from app.core.prompts import PLAN_OPEN_REASON, PLAN_REJECTED_REASON, paragraphs, without_preamble
from app.core.review.coverage import unreviewed_doubts
from app.core.text import clip
from app.core.turn.memory import Matter, Memory
from app.core.turn.state import TurnState

UNFINISHED_CHARS = 8000
UNHEARD_RETRIES = 4  # kept besides the first request
MOST_MATTERS = 5
MOST_STATES = 100

CANCELLED = Reason("cancelled", "Cancelled by the user.")


def unpublished(finish: Finish, why: str) -> Finish:
    """The workspace could not be closed, or the clone's commit not handed back."""
    if finish.outcome in SETTLED:
        text = f"The work ended as {finish.outcome}, but was not handed back: {why}"
        return Finish("error", Reason("not_published", text))
    return with_note(finish, Reason("not_published", why))


def with_note(finish: Finish, note: Reason) -> Finish:
    if finish.reason:
        note = replace(finish.reason, text=paragraphs(finish.reason.text, note.text))
    return replace(finish, reason=note)


def after_user_actions(finish: Finish, cancelled: bool, plan_generation: int) -> Finish:
    """A user's action that has its 2xx outranks any verdict."""
    if cancelled:
        return Finish("cancelled", CANCELLED)
    if finish.plan and finish.outcome != "cancelled" and plan_generation != finish.plan.generation:
        return Finish("superseded", Reason("user_acted_first", "The user decided the plan first."))
    return finish


def still_planning(state: TurnState, finish: Finish) -> bool:
    return state.agent.plan_mode and finish.outcome != "superseded"


def ends_failing(state: TurnState, finish: Finish) -> bool:
    """No review stood in the way, and the evidence is against the work."""
    return finish.outcome in ("ignored", "unreviewed") and state.work.evidence.blocks_approval


def moves_baseline(state: TurnState, finish: Finish) -> bool:
    """The turn was approved, or needed no review, and nothing stands against it."""
    checked = not (state.agent.plan_mode or state.work.evidence.blocks_approval)
    return finish.outcome in SETTLED and checked


def doubts_of(state: TurnState) -> tuple[Doubt, ...]:
    """All that is known against the turn's result."""
    work = state.work
    is_unchecked = work.changes.file_count and not work.evidence.checks
    unreviewed = unreviewed_doubts(_unseen_files(state), state.review.coverage.summarised)
    blocked = (Doubt("blocked", each.text) for each in work.blocked)
    found = (*blocked, *work.standing_doubts, *work.evidence.doubts, *unreviewed)
    return ranked((*found, unchecked(state.options)) if is_unchecked else found)


def _unseen_files(state: TurnState) -> tuple[str, ...]:
    if state.work.cut_off or state.review.last_words is None:
        return state.work.changes.files
    return state.review.unseen_files


def remember(before: Memory, state: TurnState, finish: Finish, prompt: str) -> Memory:
    """What the turn hands to the next. `prompt` is its own."""
    since = 0 if finish.outcome in SETTLED else before.unapproved_since or state.number
    memory = replace(
        before,
        checks=state.work.evidence.checks,
        just_checked=True,
        blocked=state.work.blocked,
        baseline_turn=0 if moves_baseline(state, finish) else state.baseline_turn,
        runs_without_program=state.work.runs_without_program,
        last_words=state.agent.last_words,
        unapproved_since=since,
        limits=state.agent.limits,
    )
    memory = replace(memory, findings=state.review.findings if state.options.autopilot else ())
    if state.agent.prompted:
        memory = replace(memory, conversation=state.agent.conversation, unheard=(), rollbacks=())
    elif finish.outcome == "cancelled":
        return memory  # its request is withdrawn
    else:
        first, *retries = dict.fromkeys((*before.unheard, without_preamble(prompt)))
        memory = replace(memory, unheard=(first, *retries[-UNHEARD_RETRIES:]))
    stopped_short = finish.outcome not in (*SETTLED, "superseded") or still_planning(state, finish)
    unfinished = (clip(state.cycle.request, UNFINISHED_CHARS), clip(finish.text, UNFINISHED_CHARS))
    return replace(memory, unfinished=unfinished if stopped_short else None)


def with_matters(memory: Memory, state: TurnState, finish: Finish, last_turn: int) -> Memory:
    """`last_turn` is the highest that the session has accepted."""
    heard = state.agent.prompted
    matters = [each for each in memory.matters if each.last_turn >= state.number or not heard]
    if reason := finish.reason:
        # The next turn replaces a plan, so only a question about one outlasts it.
        stopped = finish.outcome in ("human", "error", "capped") and reason.cause not in (
            "plan_open",
            "drafting",
        )
        if reason.cause == "question" or (stopped and last_turn > state.number):
            request, text = clip(state.cycle.request, UNFINISHED_CHARS), clip(reason.text, UNFINISHED_CHARS)
            matters.append(Matter(request, replace(reason, text=text), last_turn))
    return replace(memory, matters=tuple(matters[-MOST_MATTERS:]))


def attention_after(memory: Memory, finish: Finish, last_turn: int) -> Reason | None:
    """Why a person is needed once this turn has ended."""
    waiting = [each.reason for each in memory.matters if each.last_turn >= last_turn]
    if finish.outcome == "human" and finish.reason:
        waiting = [
            *(each for each in waiting if each.text != clip(finish.text, UNFINISHED_CHARS)),
            finish.reason,
        ]
    return replace(waiting[-1], text=paragraphs(*(each.text for each in waiting))) if waiting else None


def charge_goal(goal: Goal, state: TurnState, finish: Finish, judge_asked_to_wait: bool) -> Goal:
    if goal.status in FINISHED:  # it was abandoned meanwhile
        return replace(goal, usage=goal.usage + state.uncharged)
    known = {check.command for check in goal.baseline}
    first_results = (replace(each, output="") for each in state.work.baseline if each.command not in known)
    attempted = state.agent.prompted or (state.work.prepared and finish.outcome == "error")
    doubts = doubts_of(state)
    was_reviewed = state.review.last_words is not None
    reviewed_since = (state.review.unapproved_since or state.number) if was_reviewed else 0
    return replace(
        goal,
        doubts=ranked((*goal.lasting_doubts, *doubts)),
        lasting_doubts=ranked((*goal.lasting_doubts, *lasting(doubts, moves_baseline(state, finish)))),
        coverage=goal.coverage.after_turn(state.number, reviewed_since, bool(_unseen_files(state))),
        usage=goal.usage + state.uncharged,
        baseline=(*goal.baseline, *first_results),
        uncounted_turn=goal.uncounted_turn or attempted,
        idle_turns=0 if _made_progress(goal, state) or judge_asked_to_wait else goal.idle_turns + 1,
        folder_states=tuple(dict.fromkeys((*goal.folder_states, *state.work.folder_states)))[-MOST_STATES:],
    )


def _made_progress(goal: Goal, state: TurnState) -> bool:
    """A fingerprint leaves out ignored files, so one that stays the same says nothing against a change."""
    states = state.work.folder_states
    went_back = len(set(states)) > 1 and states[-1] in goal.folder_states
    return bool(state.work.changes.file_count) and not went_back


def after_judgement(goal: Goal, memory: Memory, evidence: Evidence, reviewed: bool) -> tuple[Goal, Memory]:
    """A satisfied goal moves the baseline. Where only the user can waive, the agent is told once."""
    if goal.status == "satisfied":
        return goal, replace(memory, baseline_turn=0, told_of_waiver=False)
    only_user_waives = goal.judge == CHECKS_JUDGE and not reviewed and goal.status not in FINISHED
    reason = missing_waiver(evidence) if only_user_waives else None
    if reason and memory.told_of_waiver and goal.advances > 1 and goal.cause in (None, "no_progress"):
        goal = goal.paused(reason)
    return goal, replace(memory, told_of_waiver=bool(reason))


def reason_to_pause(state: TurnState, finish: Finish, goes_on: bool, plan_pending: bool) -> Reason | None:
    """Why the session's active goal cannot be judged after this turn.

    With `goes_on`, a turn or subgoals are waiting.
    """
    match finish:
        case Finish("cancelled"):
            return None  # the cancel paused the goal, and the user has resumed it since
        case Finish("superseded"):
            return None if goes_on else Reason("plan_rejected", PLAN_REJECTED_REASON)
        case Finish("human", reason):
            return reason
        case Finish("error", Reason(cause, text)):
            return Reason(cause, f"The turn failed: {text}")
        case _:
            return Reason("plan_open", PLAN_OPEN_REASON) if state.agent.plan_mode or plan_pending else None
