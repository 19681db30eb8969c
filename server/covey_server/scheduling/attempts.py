"""A running attempt in memory, and how it is brought up to date from the database."""

from collections.abc import Iterator
from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session

from covey_core.privacy.roster import Roster, make_roster, stated_units
from covey_core.study.runner import Run
from covey_core.wire.messages import Proposal
from covey_core.wire.rounds import RoundRequest, noise_plan, unpack
from covey_server.storage.schema import Participant, RoundRecord, StudyRecord
from covey_server.storage.store import Store

from .lifecycle import key_offers


class Overtaken(Exception):
    """The study has moved on meanwhile: it was cancelled, or another replica did this step."""


class ReplayDiffers(Exception):
    """The task now asks something else than what is stored, as it may after an upgrade."""


def unchanged(session: Session, seen: StudyRecord) -> StudyRecord:
    """The study in this transaction. Raises Overtaken unless it is at the step at which it was seen."""
    record = session.get_one(StudyRecord, seen.id)
    if (record.state, record.attempt, record.round) != (seen.state, seen.attempt, seen.round):
        raise Overtaken
    return record


@dataclass
class Attempt:
    """One attempt's roster, and its task's place in the rounds."""

    proposal: Proposal
    number: int
    roster: Roster
    run: Run
    saved: int = 0  # The latest round that this very run wrote, and so need not compare.

    @classmethod
    def begin(cls, store: Store, record: StudyRecord, proposal: Proposal) -> "Attempt":
        """The attempt at its first round, from the sites' key offers."""
        with store.reading() as session:
            unchanged(session, record)
            offers = key_offers(session, record)
        roster = make_roster(offers)
        sites = [member.site for member in roster.members]
        plan = noise_plan(proposal.study, roster)
        run = Run(proposal.study, sites, plan, record.spent_before_attempt, stated_units(offers))
        return cls(proposal, record.attempt, roster, run)

    def request(self) -> RoundRequest:
        """The request for the run's current round."""
        return RoundRequest(
            study=self.proposal.id,
            attempt=self.number,
            number=self.run.number,
            roster=self.roster,
            queries=self.run.round.queries,
        )

    def catch_up(self, store: Store, record: StudyRecord) -> None:
        """Replay stored totals up to the current round. A total serves only the very request that it answered."""
        last = record.round - 1 if self.saved == record.round else record.round
        for number in range(self.run.number, last + 1):
            with store.reading() as session:
                unchanged(session, record)
                stored = session.get(RoundRecord, (record.id, number))
                if stored is None or stored.request != self.request().model_dump_json():
                    raise ReplayDiffers
                sums = stored.sums
            if sums is not None and self.run.advance(unpack(self.run.round.queries, sums)):
                raise ReplayDiffers


def answers(store: Store, record: StudyRecord) -> Iterator[bytes]:
    """The current round's answers, one at a time, so that memory does not grow with the number of sites."""
    with store.reading() as session:
        unchanged(session, record)
        query = select(Participant.answer).filter_by(study_id=record.id, standing="approved").order_by(Participant.site)
        for answer in session.scalars(query, execution_options={"yield_per": 1}):
            yield answer or b""
