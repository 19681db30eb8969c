"""Sites, their approvals and studies keep what decides whether the noise is shared."""

from alembic import op
from sqlalchemy import Boolean, Column, String, false

revision = "4"
down_revision = "3"


def upgrade() -> None:
    op.add_column("sites", Column("trust", String))
    op.add_column("participants", Column("shared_noise", Boolean))
    op.add_column("studies", Column("private", Boolean, nullable=False, server_default=false()))
    op.add_column("studies", Column("shared_noise", Boolean))
    # An earlier release dropped `trust` from the reports that it kept, so agents must send theirs again.
    op.execute("UPDATE sites SET report_digest = 'stale' WHERE report_digest IS NOT NULL")
