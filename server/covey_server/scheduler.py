"""Moves studies forward when answers arrive or deadlines pass. The database holds all that a restart needs."""

import logging
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from sqlalchemy import select
from sqlalchemy.exc import OperationalError

from covey_core.driver import Run
from covey_core.errors import StudyFailed, where_it_failed
from covey_core.messages import OPEN_STATES, KeyOffer, Proposal, Roster, make_roster
from covey_core.model import ModelFile
from covey_core.queries.query import BUDGET_PARTS
from covey_core.rounds import RoundRequest, add_up, noise_plan, pack, unpack

from . import lifecycle
from .schema import Participant, RoundRecord, StudyRecord
from .signals import Signals
from .store import Store

log = logging.getLogger(__name__)

_TICK_SECONDS = 0.5
_WORKERS = 4


class _ReplayDiffers(Exception):
    pass


@dataclass
class _Attempt:
    proposal: Proposal
    number: int
    roster: Roster
    run: Run

    def request(self) -> RoundRequest:
        return RoundRequest(
            study=self.proposal.id,
            attempt=self.number,
            number=self.run.number,
            roster=self.roster,
            queries=self.run.round.queries,
        )


@dataclass
class _Slot:
    """What is kept in memory for an open study."""

    lock: threading.Lock = field(default_factory=threading.Lock)
    proposal: Proposal | None = None
    attempt: _Attempt | None = None


class Scheduler:
    def __init__(self, store: Store, signals: Signals) -> None:
        self._store, self._signals = store, signals
        self._slots: dict[str, _Slot] = {}
        self._queued: set[str] = set()
        self._workers = ThreadPoolExecutor(_WORKERS, "scheduler")
        self._stopping = threading.Event()
        self._ticker = threading.Thread(target=self._watch_deadlines, name="deadlines", daemon=True)

    def start(self) -> None:
        self._store.forget_deleted()
        with self._store.transaction() as session:
            records = session.scalars(select(StudyRecord).where(StudyRecord.state.in_(OPEN_STATES))).all()
            for record in records:  # Sites could not answer while the coordinator was down.
                timeout = Proposal.model_validate_json(record.proposal).study.federation.round_timeout
                record.deadline = max(record.deadline, time.time() + timeout)
        for record in records:
            self.poke(record.id)
        self._ticker.start()

    def stop(self) -> None:
        self._stopping.set()
        self._ticker.join()
        self._workers.shutdown(cancel_futures=True)

    def poke(self, study_id: str) -> None:
        if study_id not in self._queued:
            self._queued.add(study_id)
            self._workers.submit(self._work, study_id)

    def _watch_deadlines(self) -> None:
        while not self._stopping.wait(_TICK_SECONDS):
            overdue = StudyRecord.state.in_(OPEN_STATES) & (StudyRecord.deadline < time.time())
            try:
                with self._store.transaction() as session:
                    for study_id in session.scalars(select(StudyRecord.id).where(overdue)):
                        self.poke(study_id)
            except OperationalError as error:
                log.warning("cannot check deadlines: %s", error.orig)

    def _work(self, study_id: str) -> None:
        slot = self._slots.setdefault(study_id, _Slot())
        with slot.lock:
            self._queued.discard(study_id)
            try:
                record = self._advance_or_fail(study_id, slot)
            except OperationalError as error:  # Nothing was written, so the deadline's poke tries again.
                log.warning("study %s: the database failed: %s", study_id, error.orig)
                return
            if record.state not in OPEN_STATES:
                self._slots.pop(study_id, None)
                self._store.forget_deleted()
                log.info("study %s %s", study_id, record.state)
            self._signals.notify(study_id, [participant.site for participant in record.participants])

    def _advance_or_fail(self, study_id: str, slot: _Slot) -> StudyRecord:
        try:
            return self._advance(study_id, slot)
        except StudyFailed as failure:
            cause = str(failure)
        except OperationalError:
            raise
        except Exception as error:
            log.error("study %s: %s", study_id, where_it_failed(error))
            cause = "the coordinator hit an error; see its log"
        with self._store.transaction() as session:
            record = session.get_one(StudyRecord, study_id)
            if record.state in OPEN_STATES:
                lifecycle.end(session, record, "failed", cause)
        return record

    def _advance(self, study_id: str, slot: _Slot) -> StudyRecord:
        with self._store.transaction() as session:
            record = session.get_one(StudyRecord, study_id)
            proposal = slot.proposal = slot.proposal or Proposal.model_validate_json(record.proposal)
            if record.state == "approval":
                lifecycle.settle_approval(session, record, proposal)
            elif record.state == "running":
                lifecycle.settle_dropouts(session, record, proposal)
        if record.state != "running" or record.awaited:
            return record

        # The method may take long, so it runs outside any transaction.
        attempt, slot.attempt = slot.attempt, None
        try:
            if attempt is None or (attempt.number, attempt.run.number) != (record.attempt, record.round):
                attempt = self._replay(record, proposal)
        except _ReplayDiffers:
            with self._store.transaction() as session:
                record = session.get_one(StudyRecord, study_id)
                if record.state == "running":
                    lifecycle.start_attempt(session, record, proposal, "the coordinator could not resume the study")
            return record
        sums, model = None, None
        if record.round:
            totals = add_up(attempt.run.round.queries, self._answers(record))
            sums, model = pack(totals), attempt.run.advance(totals)
        record = self._save(attempt, sums, model)
        slot.attempt = attempt
        return record

    def _answers(self, record: StudyRecord) -> Iterator[bytes]:
        """One at a time, so that memory does not grow with the number of sites."""
        for member in record.members:
            with self._store.transaction() as session:
                answer = session.scalar(select(Participant.answer).filter_by(study_id=record.id, site=member.site))
            if answer is None:
                raise StudyFailed("the study has ended")
            yield answer

    def _replay(self, record: StudyRecord, proposal: Proposal) -> _Attempt:
        """Bring a fresh run to the current round. A total serves only the very request that it answered."""
        with self._store.transaction() as session:
            offers = [member.key_offer for member in session.get_one(StudyRecord, record.id).members]
        if None in offers:
            raise StudyFailed("the study has ended")
        roster = make_roster(KeyOffer.model_validate_json(offer) for offer in offers if offer)
        sites, plan = [member.site for member in roster.members], noise_plan(proposal.study, roster)
        run = Run(proposal.study, sites, plan, BUDGET_PARTS - record.spent_before_attempt)
        attempt = _Attempt(proposal, record.attempt, roster, run)
        for number in range(1, record.round + 1):
            with self._store.transaction() as session:
                stored = session.get(RoundRecord, (record.id, number))
                if stored is None or stored.request != attempt.request().model_dump_json():
                    raise _ReplayDiffers
                sums = stored.sums
            if sums is not None and run.advance(unpack(run.round.queries, sums)):
                raise _ReplayDiffers
        return attempt

    def _save(self, attempt: _Attempt, sums: bytes | None, model: ModelFile | None) -> StudyRecord:
        request = attempt.request()
        with self._store.transaction() as session:
            record = session.get_one(StudyRecord, request.study)
            if record.state != "running":  # Cancelled meanwhile.
                return record
            if model:
                record.model, record.progress = model.model_dump_json(), 1.0
                lifecycle.end(session, record, "finished")
                return record
            if sums is not None:
                session.get_one(RoundRecord, (record.id, record.round)).sums = sums
            text, size = request.model_dump_json(), 8 * request.n_cells
            session.add(RoundRecord(study_id=record.id, number=request.number, request=text, answer_size=size))
            record.round, record.spent = request.number, record.spent + request.cost
            record.stage, record.progress = (attempt.run.round.stage, max(record.progress, attempt.run.round.progress))
            record.deadline = time.time() + attempt.proposal.study.federation.round_timeout
        return record
