"""The site's daemon. It only dials out: it asks the coordinator for tasks, and does them."""

import logging
import sqlite3
import time
from http import HTTPStatus

from filelock import FileLock, Timeout

from covey_core.errors import ConfigError, CoordinatorError, Refusal, Unreachable, where_it_failed
from covey_core.messages import MAX_WAIT, Task, Tasks
from covey_core.model import ModelFile
from covey_core.rounds import RoundRequest

from ..files import labels_as_csv, write_text
from ..model import Model
from . import approval
from .gate import Gate
from .home import Home

log = logging.getLogger(__name__)

_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 10.0


class Agent:
    def __init__(self, home: Home) -> None:
        self._home, self._transport = home, home.transport
        self._name = home.config().name
        self._gate = Gate(self._name, home.secrets.identity_secret, home.ledger, home.snapshots.counted_rows)
        self._held: set[str] = set()  # Studies that were left to the operator.

    def run(self) -> None:
        try:
            with FileLock(self._home.folder / "agent.lock", timeout=0):
                log.info("site %r is asking %s for work", self._name, self._transport.url)
                self._poll_forever()
        except Timeout:
            raise ConfigError(f"another agent is running on {self._home.folder}") from None

    def _poll_forever(self) -> None:
        cursor, pause = "", _FIRST_PAUSE
        while True:
            try:
                news = self._transport.get("/agent/tasks", Tasks, cursor=cursor, wait=MAX_WAIT)
                for task in news.tasks:
                    self._try(task)
                cursor, pause = news.cursor, _FIRST_PAUSE
            except CoordinatorError as error:
                if error.status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
                    raise
                log.warning("%s; trying again in %.1f s", error, pause)
                time.sleep(pause)
                cursor, pause = "", min(2 * pause, _LONGEST_PAUSE)

    def _try(self, task: Task) -> None:
        """One study's trouble must not stop the others. A task that is left undone comes back."""
        try:
            try:
                self._do(task)
            except (CoordinatorError, ConfigError, OSError, sqlite3.OperationalError):
                raise
            except Refusal as refusal:
                log.warning("study %s refused: %s", task.study, refusal)
                approval.refuse(self._home, task.study, refusal)
            except Exception as error:
                log.error("study %s: %s", task.study, where_it_failed(error))
                approval.refuse(self._home, task.study, Refusal("site_error", ""))
        except Unreachable:
            raise
        except (CoordinatorError, ConfigError, OSError, sqlite3.OperationalError) as error:
            log.warning("study %s: %s", task.study, error)

    def _do(self, task: Task) -> None:
        study = f"/agent/studies/{task.study}"
        attempt = f"{study}/attempts/{task.attempt}"
        match task.step:
            case "review":
                self._review(task.study)
            case "key":
                self._transport.post(f"{attempt}/key", self._gate.offer_key(task.study, task.attempt))
            case "answer":
                request = self._transport.get(f"{attempt}/rounds/{task.round}", RoundRequest)
                self._transport.post(f"{attempt}/rounds/{task.round}/answer", self._gate.answer(request))
            case "label" | "close":
                if task.step == "label":
                    self._label(task.study)
                approval.close(self._home, task.study)
                self._held.discard(task.study)
                self._transport.post(f"{study}/done")

    def _review(self, study_id: str) -> None:
        home = self._home
        proposal = approval.fetch_proposal(home, study_id)
        if home.ledger.entry(study_id):
            approval.confirm(home, proposal)
            return
        if study_id in self._held:
            return
        approval.check_policy(home, proposal)
        if not home.config().policy.auto_approve:
            self._held.add(study_id)
            log.info("study %s waits for `covey site approve %s`", study_id, study_id)
            return
        # Levels and missing codes are the analyst's to choose, so how well they fit must not sway the decision:
        # that would answer any question about the rows, free and without noise.
        reading = approval.read_data(home, proposal.study)
        approval.approve(home, proposal, reading, "policy")
        log.info("study %s approved by policy", study_id)
        if reading.misreadings:
            log.warning("study %s misreads most of a column; `covey site check` with its file shows how", study_id)

    def _label(self, study_id: str) -> None:
        entry = self._home.ledger.entry(study_id)
        if entry is None or not entry.open:
            return
        model = self._transport.get(f"/models/{study_id}", ModelFile)
        if model.study.digest != entry.proposal.study.digest:
            log.error("study %s: the model is not of the approved study, so no rows were labelled", study_id)
            return
        results = self._home.results(study_id)
        Model(model).save(results / "model.json")
        write_text(results / "labels.csv", labels_as_csv(model.label(self._home.snapshots.all_rows(study_id))))
        log.info("study %s finished; labels are in %s", study_id, results / "labels.csv")
