"""The coordinator's tables. A change here needs a migration."""

from typing import Literal

from sqlalchemy import ForeignKey, String
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

from covey_core.messages import StudyState

Role = Literal["analyst", "site", "invitation"]
Standing = Literal["invited", "approved", "declined", "dropped"]

NO_KEY_YET = -1


class Base(DeclarativeBase):
    pass


class Credential(Base):
    __tablename__ = "credentials"

    token_hash: Mapped[str] = mapped_column(primary_key=True)
    role: Mapped[Role] = mapped_column(String)
    name: Mapped[str]
    expires: Mapped[float | None]


class Site(Base):
    __tablename__ = "sites"

    name: Mapped[str] = mapped_column(primary_key=True)
    identity_key: Mapped[str]


class StudyRecord(Base):
    __tablename__ = "studies"

    id: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str]
    analyst: Mapped[str]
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
    model: Mapped[str | None] = mapped_column(deferred=True)

    participants: Mapped[list["Participant"]] = relationship(
        back_populates="study", order_by="Participant.site", lazy="selectin"
    )

    @property
    def members(self) -> list["Participant"]:
        return [participant for participant in self.participants if participant.standing == "approved"]

    @property
    def awaited(self) -> list["Participant"]:
        return [participant for participant in self.participants if self.awaits(participant)]

    def awaits(self, participant: "Participant") -> bool:
        if self.state == "approval":
            return participant.standing == "invited"
        return self.state == "running" and participant.standing == "approved" and participant.answered < self.round


class Participant(Base):
    __tablename__ = "participants"

    study_id: Mapped[str] = mapped_column(ForeignKey("studies.id"), primary_key=True)
    site: Mapped[str] = mapped_column(primary_key=True, index=True)
    standing: Mapped[Standing] = mapped_column(String, default="invited")
    refusal: Mapped[str | None]
    key_offer: Mapped[str | None] = mapped_column(deferred=True)
    answered: Mapped[int] = mapped_column(default=NO_KEY_YET)  # The last round of this attempt.
    answer: Mapped[bytes | None] = mapped_column(deferred=True)
    done: Mapped[bool] = mapped_column(default=False)  # The site knows that the study has ended.

    study: Mapped[StudyRecord] = relationship(back_populates="participants")


class RoundRecord(Base):
    """The rounds of a running attempt, kept so that a restarted coordinator can replay them."""

    __tablename__ = "rounds"

    study_id: Mapped[str] = mapped_column(ForeignKey("studies.id"), primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True)
    request: Mapped[str] = mapped_column(deferred=True)
    answer_size: Mapped[int]
    sums: Mapped[bytes | None] = mapped_column(deferred=True)
