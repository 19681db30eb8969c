"""The coordinator's tables. A change here needs a migration."""

import time
from typing import Literal

from sqlalchemy import Double, ForeignKey, Index, String, false
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

from covey_core.wire.messages import MAX_WAIT, StudyState

Role = Literal["admin", "analyst", "monitor", "site", "invitation"]
Standing = Literal["invited", "approved", "declined", "dropped"]

NO_KEY_YET = -1


class Base(DeclarativeBase):
    type_annotation_map = {float: Double}


class Credential(Base):
    """A token, an invitation or a dashboard session, by its hash."""

    __tablename__ = "credentials"

    token_hash: Mapped[str] = mapped_column(primary_key=True)
    role: Mapped[Role] = mapped_column(String)
    name: Mapped[str]
    expires: Mapped[float]
    browser: Mapped[bool] = mapped_column(default=False)  # A dashboard session's cookie.
    used_for: Mapped[str | None]  # The token that an invitation has admitted.


class Site(Base):
    """A site that has joined."""

    __tablename__ = "sites"

    name: Mapped[str] = mapped_column(primary_key=True)
    identity_key: Mapped[str]
    last_seen: Mapped[float | None]
    version: Mapped[str | None]  # None for 0.1.0, which states none.
    # All three are None until its agent reports.
    report: Mapped[str | None] = mapped_column(deferred=True)  # A `SiteReport`, as JSON.
    report_digest: Mapped[str | None]
    trust: Mapped[str | None] = mapped_column(deferred=True)  # The report's `Trust` again, since every status reads it.

    @property
    def online(self) -> bool:
        """Whether it has asked for work within the time of three long polls."""
        return (self.last_seen or 0) > time.time() - 3 * MAX_WAIT


class CheckpointRecord(Base):
    """A site's latest `Checkpoint`. It outlives a revocation, since a site that comes back needs it most."""

    __tablename__ = "marks"

    site: Mapped[str] = mapped_column(primary_key=True)
    identity_key: Mapped[str] = mapped_column(primary_key=True)
    content: Mapped[str]


class StudyRecord(Base):
    """A submitted study, and how far it has come."""

    __tablename__ = "studies"

    id: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str]
    analyst: Mapped[str]
    revoked: Mapped[bool] = mapped_column(server_default=false())  # A later analyst of that name is someone else.
    submitted: Mapped[float]
    proposal: Mapped[str] = mapped_column(deferred=True)
    state: Mapped[StudyState] = mapped_column(String, index=True)
    stage: Mapped[str]
    progress: Mapped[float] = mapped_column(default=0.0)
    deadline: Mapped[float]
    attempt: Mapped[int] = mapped_column(default=0)
    round: Mapped[int] = mapped_column(default=0)  # Round 0 collects the attempt's keys.
    spent: Mapped[int] = mapped_column(default=0)  # By every round that was ever asked, answered or not.
    spent_before_attempt: Mapped[int] = mapped_column(default=0)
    error: Mapped[str | None]
    model: Mapped[str | None] = mapped_column(deferred=True)  # The result of any task, as JSON.
    private: Mapped[bool] = mapped_column(server_default=false())
    shared_noise: Mapped[bool | None]  # None until this attempt's rounds begin.

    participants: Mapped[list["Participant"]] = relationship(
        back_populates="study", order_by="Participant.site", lazy="selectin"
    )

    @property
    def members(self) -> list["Participant"]:
        """The sites that have approved it and not dropped out."""
        return [participant for participant in self.participants if participant.standing == "approved"]

    @property
    def awaited(self) -> list["Participant"]:
        """The sites whose decision, key or answer is still to come."""
        return [participant for participant in self.participants if self.awaits(participant)]

    @property
    def needs_a_step(self) -> bool:
        """For an open study: whether it waits for the coordinator rather than for sites."""
        if not self.awaited or time.time() > self.deadline:
            return True
        if self.state == "approval":
            return any(one.refusal and not one.left_out for one in self.participants)
        return any(one.refusal for one in self.members)

    def awaits(self, participant: "Participant") -> bool:
        """Whether the study's current step waits for this site."""
        if self.state == "approval":
            return participant.standing == "invited"
        return self.state == "running" and participant.standing == "approved" and participant.answered < self.round


class Participant(Base):
    """One site's part in one study."""

    __tablename__ = "participants"
    __table_args__ = (Index("ix_participants_site_done", "site", "done"),)

    study_id: Mapped[str] = mapped_column(ForeignKey("studies.id"), primary_key=True)
    site: Mapped[str] = mapped_column(primary_key=True)
    standing: Mapped[Standing] = mapped_column(String, default="invited")
    refusal: Mapped[str | None]
    key_offer: Mapped[str | None] = mapped_column(deferred=True)
    answered: Mapped[int] = mapped_column(default=NO_KEY_YET)  # The last round of this attempt.
    answer: Mapped[bytes | None] = mapped_column(deferred=True)
    done: Mapped[bool] = mapped_column(default=False)  # The site knows that the study has ended.
    revoked: Mapped[bool] = mapped_column(server_default=false())  # A later site of that name is another one.
    shared_noise: Mapped[bool | None]  # Whether its approval lets the noise be shared, if it has said.

    study: Mapped[StudyRecord] = relationship(back_populates="participants")

    @property
    def left_out(self) -> bool:
        """For an open study: whether the site was found unfit at submission, and so never hears of it."""
        return self.done and not self.revoked


class RoundRecord(Base):
    """The rounds of a running attempt, kept so that a restarted coordinator can replay them."""

    __tablename__ = "rounds"

    study_id: Mapped[str] = mapped_column(ForeignKey("studies.id"), primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True)
    request: Mapped[str] = mapped_column(deferred=True)
    answer_size: Mapped[int]
    sums: Mapped[bytes | None] = mapped_column(deferred=True)
