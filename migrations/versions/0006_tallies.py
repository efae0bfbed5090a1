"""What each session's work has come to. An older session's is counted when it is first needed."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("sessions", sa.Column("tally", sa.Text(), nullable=True))
