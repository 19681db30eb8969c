"""Sites keep what their agents report."""

from alembic import op
from sqlalchemy import Column, String

revision = "3"
down_revision = "2"


def upgrade() -> None:
    for name in ("version", "report", "report_digest"):
        op.add_column("sites", Column(name, String))
