"""Codes for why turns ended, goals paused and sessions need a person."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

# Schema 0001 kept only the words. The first pattern that fits gives the cause.
BY_WORDS = {
    "drafting": "The agent is still drafting a plan%",
    "unreadable_review": "The reviewer's reply was unreadable%",
    "plan_open": "The reviewer has no objection to the plan%",
    "plan_rejected": "The user rejected the plan%",
    "state_lost": "Redis lost its data%",
    "worker_crashes": "A worker died%",
    "no_progress": "No progress:%",
    "tokens_unmeasured": "The token_budget cannot be measured%",
    "cost_unmeasured": "The cost_budget_usd cannot be measured%",
    "token_budget": "The token_budget of%",
    "cost_budget": "The cost_budget_usd of%",
    "time_budget": "The time_budget_s of%",
    "goal_paused": "The goal was paused%",
    "goal_abandoned": "The goal was abandoned%",
    "judge_failed": "The judge failed%",
}
TURN_ERRORS = {"setup_failed": "The setup command%", "not_published": "%not handed back%"}
BY_OUTCOME = {
    "human": "question",
    "capped": "rounds_used",
    "cancelled": "cancelled",
    "superseded": "user_acted_first",
    "error": "step_failed",
}
BY_PAUSE = {"user": "goal_paused", "cancel": "cancelled", "error": "step_failed"}


def upgrade() -> None:
    outcome, origin, reason = (sa.column(name, sa.Text) for name in ("outcome", "origin", "reason"))
    rollback_short = (origin == "rollback") & (outcome != "error")
    of_turn = sa.case(
        *(((outcome == "error") & reason.like(words), cause) for cause, words in TURN_ERRORS.items()),
        (rollback_short & reason.like("%These could not be written%"), "not_written"),
        (rollback_short, "not_restored"),
        else_=sa.case(BY_OUTCOME, value=outcome, else_="commit_differs"),
    )
    _add_cause("turns", "cause", "reason", of_turn)
    _add_cause(
        "goals",
        "cause",
        "paused_reason",
        sa.case(BY_PAUSE, value=sa.column("paused_cause"), else_="question"),
    )
    _add_cause("sessions", "attention_cause", "attention", sa.literal("question"))


def _add_cause(table: str, name: str, of: str, otherwise: sa.ColumnElement[str]) -> None:
    op.add_column(table, sa.Column(name, sa.Text(), nullable=True))
    words = sa.column(of, sa.Text)
    cause = sa.case(*((words.like(pattern), cause) for cause, pattern in BY_WORDS.items()), else_=otherwise)
    op.execute(sa.table(table, sa.column(name)).update().where(words.is_not(None)).values({name: cause}))
