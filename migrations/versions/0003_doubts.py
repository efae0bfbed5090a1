"""The doubts about turns and goals, and the states of the folder that a goal has had."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

LISTS = (("turns", "doubts"), ("goals", "doubts"), ("goals", "lasting_doubts"), ("goals", "folder_states"))


def upgrade() -> None:
    for table, name in LISTS:
        op.add_column(table, sa.Column(name, sa.Text(), nullable=False, server_default="[]"))
