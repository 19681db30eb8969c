"""Studies remember that their analyst or one of their sites was revoked."""

from alembic import op
from sqlalchemy import Boolean, Column, false

revision = "2"
down_revision = "1"


def upgrade() -> None:
    for table in ("studies", "participants"):
        op.add_column(table, Column("revoked", Boolean, nullable=False, server_default=false()))
    # A revocation left no record but the name's absence.
    op.execute("UPDATE studies SET revoked = true WHERE analyst NOT IN (SELECT name FROM credentials)")
    op.execute("UPDATE participants SET revoked = true WHERE site NOT IN (SELECT name FROM sites)")
