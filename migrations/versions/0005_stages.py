"""Where each session stands for its user, and what each rollback reverted."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

STATEMENTS = (
    """UPDATE sessions SET failure = last_outcome
       WHERE last_outcome IN ('error', 'capped', 'failing', 'impossible', 'partly_rolled_back')""",
    """UPDATE sessions SET failure = 'out_of_turns'
       WHERE last_outcome = 'abandoned' AND (
           SELECT turns_used >= turn_budget FROM goals WHERE session_id = sessions.id
           ORDER BY created_at DESC LIMIT 1)""",
    """UPDATE sessions SET stage = CASE
           WHEN status IN ('running', 'waiting') THEN 'working'
           WHEN status = 'needs_human' OR failure IS NOT NULL THEN 'needs_you'
           ELSE 'finished' END""",
    # Until now, only a rollback's prompt named its target.
    """UPDATE turns SET reverts_from = CAST(
           replace(replace(prompt, 'Roll back to before turn ', ''), '.', '') AS INTEGER)
       WHERE origin = 'rollback'""",
)


def upgrade() -> None:
    op.add_column("sessions", sa.Column("stage", sa.Text(), nullable=False, server_default="finished"))
    op.add_column("sessions", sa.Column("failure", sa.Text(), nullable=True))
    op.add_column(
        "sessions", sa.Column("failure_dismissed", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    op.add_column("turns", sa.Column("reverts_from", sa.Integer(), nullable=True))
    for statement in STATEMENTS:
        op.execute(statement)
    op.create_index("ix_sessions_stage_updated_at", "sessions", ["stage", "updated_at"])
