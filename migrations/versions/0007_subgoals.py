"""Split goals: their subgoals, and the sessions that work on them."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    for name in ("parent_id", "family", "landing"):
        op.add_column("sessions", sa.Column(name, sa.Text(), nullable=True))
    op.create_index("ix_sessions_parent_id_created_at", "sessions", ["parent_id", "created_at"])
    op.add_column("goals", sa.Column("parent_goal_id", sa.Text(), nullable=True))
    op.add_column("goals", sa.Column("subgoals", sa.Text(), nullable=False, server_default="[]"))
    op.add_column("goals", sa.Column("split", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("goals", sa.Column("parallel", sa.Integer(), nullable=False, server_default="3"))
