"""The agent's and the reviewer's last words on a turn, and what a goal's readers have been shown."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    for name in ("summary", "review"):
        op.add_column("turns", sa.Column(name, sa.Text(), nullable=True))
    op.add_column("goals", sa.Column("coverage", sa.Text(), nullable=False, server_default="{}"))
    # Earlier reviews kept no record of what they saw, so none of a goal's work so far counts as seen.
    op.execute("""UPDATE goals SET coverage = '{"unreviewed_since": ' || first_turn || '}'""")
