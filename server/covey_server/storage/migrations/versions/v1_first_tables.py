"""Credentials, sites, marks, studies, participants and rounds."""

from alembic import op
from sqlalchemy import Boolean, Column, Double, ForeignKey, Integer, LargeBinary, String

revision = "1"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "credentials",
        Column("token_hash", String, primary_key=True),
        Column("role", String, nullable=False),
        Column("name", String, nullable=False),
        Column("expires", Double, nullable=False),
        Column("browser", Boolean, nullable=False),
        Column("used_for", String),
    )
    op.create_table(
        "sites",
        Column("name", String, primary_key=True),
        Column("identity_key", String, nullable=False),
        Column("last_seen", Double),
    )
    op.create_table(
        "marks",
        Column("site", String, primary_key=True),
        Column("identity_key", String, primary_key=True),
        Column("content", String, nullable=False),
    )
    op.create_table(
        "studies",
        Column("id", String, primary_key=True),
        Column("name", String, nullable=False),
        Column("analyst", String, nullable=False),
        Column("submitted", Double, nullable=False),
        Column("proposal", String, nullable=False),
        Column("state", String, nullable=False, index=True),
        Column("stage", String, nullable=False),
        Column("progress", Double, nullable=False),
        Column("deadline", Double, nullable=False),
        Column("attempt", Integer, nullable=False),
        Column("round", Integer, nullable=False),
        Column("spent", Integer, nullable=False),
        Column("spent_before_attempt", Integer, nullable=False),
        Column("error", String),
        Column("model", String),
    )
    op.create_table(
        "participants",
        Column("study_id", String, ForeignKey("studies.id"), primary_key=True),
        Column("site", String, primary_key=True),
        Column("standing", String, nullable=False),
        Column("refusal", String),
        Column("key_offer", String),
        Column("answered", Integer, nullable=False),
        Column("answer", LargeBinary),
        Column("done", Boolean, nullable=False),
    )
    op.create_index("ix_participants_site_done", "participants", ["site", "done"])
    op.create_table(
        "rounds",
        Column("study_id", String, ForeignKey("studies.id"), primary_key=True),
        Column("number", Integer, primary_key=True),
        Column("request", String, nullable=False),
        Column("answer_size", Integer, nullable=False),
        Column("sums", LargeBinary),
    )
