"""Moves studies forward when answers arrive or deadlines pass. The database holds all that a restart needs.

No replica owns a study. Any may do its next step, and the first to save that step wins.
"""

import logging
import threading
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field

from sqlalchemy import select
from sqlalchemy.exc import DBAPIError

from covey_core.base.errors import StudyFailed, where_it_failed
from covey_core.tasks.result import ResultFile
from covey_core.wire.messages import OPEN_STATES, Proposal
from covey_core.wire.rounds import add_up, pack
from covey_server.storage.schema import RoundRecord, StudyRecord
from covey_server.storage.store import Store, first_line

from . import lifecycle
from .attempts import Attempt, Overtaken, ReplayDiffers, answers, unchanged
from .signals import Signals, Topic

log = logging.getLogger(__name__)

_TICK_SECONDS = 0.5
_WORKERS = 4

_Step = tuple[str, int, int]  # A study's id, attempt and round.


@dataclass
class _Slot:
    """What is kept in memory for an open study."""

    lock: threading.Lock = field(default_factory=threading.Lock)
    proposal: Proposal | None = None
    attempt: Attempt | None = None


class Scheduler:
    """Worker threads that do studies' steps, and watchers for deadlines and for other replicas."""

    def __init__(self, store: Store, signals: Signals) -> None:
        self._store = store
        self._signals = signals
        self._slots: dict[str, _Slot] = {}
        self._queued: set[str] = set()
        self._workers = ThreadPoolExecutor(_WORKERS, "scheduler")
        self._stopping = threading.Event()
        self._watchers = [
            threading.Thread(target=self._watch_studies, daemon=True),
            threading.Thread(target=store.listen, args=(self._heard, self._stopping), daemon=True),
        ]

    def start(self) -> None:
        for watcher in self._watchers:
            watcher.start()

    def stop(self) -> None:
        self._stopping.set()
        for watcher in self._watchers:
            watcher.join()
        self._workers.shutdown(cancel_futures=True)

    def poke(self, study_id: str) -> None:
        """Have a worker see whether the study can move on."""
        if study_id not in self._queued:
            self._queued.add(study_id)
            self._workers.submit(self._work, study_id)

    def changed(self, study_id: str, sites: Iterable[str], *, ended: bool = False) -> None:
        """Wake the polls that watch this study or its sites, here and on the other replicas."""
        self._wake(study_id, sites, ended)
        with suppress(DBAPIError):  # Replicas wake all their polls once they can listen again.
            self._store.announce(study_id)

    def _wake(self, study_id: str, sites: Iterable[str], ended: bool) -> None:
        topics: list[Topic] = [("site", site) for site in sites]
        if ended:
            topics.append(("end", study_id))
        self._signals.notify(topics)

    def _heard(self, study_id: str | None) -> None:
        """Take another replica's word that a study has changed. None means that any may have."""
        with self._store.reading() as session:
            if study_id and (record := session.get(StudyRecord, study_id)):
                self._wake(study_id, [one.site for one in record.participants], record.state not in OPEN_STATES)
            else:
                self._signals.notify(None)

    def _watch_studies(self) -> None:
        """Take up the studies that are overdue, and those whose step was left undone by a crash or a replica."""
        was_down = True
        stalled: set[_Step] = set()
        while not self._stopping.is_set():
            try:
                if was_down:
                    self._extend_deadlines()
                stalled = self._poke_due(stalled)
                was_down = False
            except Exception as error:  # If this thread ended, no deadline would ever pass.
                if not was_down:
                    log.warning("cannot check the studies: %s", type(error).__name__)
                was_down = True
            self._stopping.wait(_TICK_SECONDS)

    def _extend_deadlines(self) -> None:
        """Give sites more time, since they could not answer while the coordinator or its database was down."""
        with self._store.transaction() as session:
            for record in session.scalars(select(StudyRecord).where(StudyRecord.state.in_(OPEN_STATES))):
                timeout = Proposal.model_validate_json(record.proposal).study.federation.round_timeout
                record.deadline = max(record.deadline, time.time() + timeout)
        self._store.forget_deleted()

    def _poke_due(self, stalled_before: set[_Step]) -> set[_Step]:
        """Poke the studies that have needed the same step for two ticks. Returns the steps that are due now."""
        kept = set(self._slots)
        with self._store.reading() as session:
            records = session.scalars(select(StudyRecord).where(StudyRecord.state.in_(OPEN_STATES))).all()
        for ended in kept - {record.id for record in records}:
            self._slots.pop(ended, None)
        stalled = {(one.id, one.attempt, one.round) for one in records if one.needs_a_step}
        for study_id, *_ in stalled & stalled_before:
            if not (study_id in self._slots and self._slots[study_id].lock.locked()):
                self.poke(study_id)
        return stalled

    def _work(self, study_id: str) -> None:
        slot = self._slots.setdefault(study_id, _Slot())
        with slot.lock:
            self._queued.discard(study_id)
            try:
                record = self._advance_or_fail(study_id, slot)
                if record is None:
                    return
                ended = record.state not in OPEN_STATES
                self.changed(study_id, [participant.site for participant in record.participants], ended=ended)
                if ended:
                    slot.attempt = None
                    log.info("the study is %s", record.state, extra={"study": study_id})
                    self._store.forget_deleted()
            except DBAPIError as error:  # The watcher tries again.
                log.warning("the database failed: %s", first_line(error), extra={"study": study_id})
                self._signals.notify(None)

    def _advance_or_fail(self, study_id: str, slot: _Slot) -> StudyRecord | None:
        """Do the study's next step, or end it with the cause. Returns the study, or None if nothing has changed."""
        try:
            return self._advance(study_id, slot)
        except Overtaken:
            return None
        except StudyFailed as failure:
            cause = str(failure)
        except DBAPIError:
            raise
        except Exception as error:
            log.error("%s", where_it_failed(error), extra={"study": study_id})
            cause = "the coordinator hit an error; see its log"
        with self._store.transaction() as session:
            record = session.get_one(StudyRecord, study_id)
            if record.state in OPEN_STATES:
                lifecycle.end(session, record, "failed", cause)
        return record

    def _advance(self, study_id: str, slot: _Slot) -> StudyRecord | None:
        """Settle approvals or dropouts and, if no site is awaited, run the task."""
        with self._store.transaction() as session:
            record = session.get_one(StudyRecord, study_id)
            if record.state in OPEN_STATES and not record.needs_a_step:
                return None
            if slot.proposal is None:
                slot.proposal = Proposal.model_validate_json(record.proposal)
            proposal = slot.proposal
            if record.state == "approval":
                lifecycle.settle_approval(session, record, proposal)
            elif record.state == "running":
                lifecycle.settle_dropouts(session, record, proposal)
        if record.state != "running" or record.awaited:
            return record
        return self._run_task(record, proposal, slot)

    def _run_task(self, record: StudyRecord, proposal: Proposal, slot: _Slot) -> StudyRecord:
        """Give the task the round's totals, and save what it does next. It may take long, so no transaction is open."""
        attempt = slot.attempt
        slot.attempt = None  # An error could leave it half advanced.
        try:
            if attempt is None or attempt.number != record.attempt or attempt.run.number > record.round:
                attempt = Attempt.begin(self._store, record, proposal)
            attempt.catch_up(self._store, record)
        except ReplayDiffers:
            with self._store.transaction() as session:
                record = unchanged(session, record)
                lifecycle.start_attempt(session, record, proposal, "the coordinator could not resume the study")
            return record
        sums = None
        result = None
        if record.round:
            totals = add_up(attempt.run.round.queries, answers(self._store, record))
            sums = pack(totals)
            result = attempt.run.advance(totals)
        slot.attempt = None if result else attempt
        return self._save(record, attempt, sums, result)

    def _save(self, seen: StudyRecord, attempt: Attempt, sums: bytes | None, result: ResultFile | None) -> StudyRecord:
        """Store the result, or else the last round's totals and the next request."""
        request = attempt.request()
        text = result.model_dump_json() if result else request.model_dump_json()
        with self._store.transaction() as session:
            record = unchanged(session, seen)
            if result:
                record.model = text
                record.progress = 1.0
                lifecycle.end(session, record, "finished")
                return record
            if sums is not None:
                session.get_one(RoundRecord, (record.id, record.round)).sums = sums
            session.add(
                RoundRecord(study_id=record.id, number=request.number, request=text, answer_size=8 * request.n_entries)
            )
            record.round = request.number
            record.shared_noise = attempt.roster.shared_noise
            record.spent += request.cost
            record.stage = attempt.run.round.stage
            record.progress = max(record.progress, attempt.run.round.progress)
            record.deadline = time.time() + attempt.proposal.study.federation.round_timeout
        attempt.saved = request.number
        return record
