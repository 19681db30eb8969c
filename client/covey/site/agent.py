"""The site's daemon. It only dials out: it asks the coordinator for tasks, and does them."""

import logging
import sqlite3
import time
from http import HTTPStatus

from filelock import FileLock, Timeout

from covey_core.devices import check_device
from covey_core.errors import ConfigError, CoordinatorError, Refusal, Unreachable, explain_refusal, where_it_failed
from covey_core.messages import MARK_HEADER, MAX_WAIT, Task, Tasks
from covey_core.model import ModelFile
from covey_core.rounds import RoundRequest

from ..files import write_labels
from ..model import Model
from . import approval, recovery
from .gate import Gate
from .home import Home

log = logging.getLogger(__name__)

_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 10.0
_PASSING_TROUBLE = CoordinatorError, ConfigError, OSError, sqlite3.OperationalError


class Agent:
    def __init__(self, home: Home) -> None:
        self._home, self._name = home, home.config().name
        check_device(home.config().device)
        self._gate = Gate(self._name, home.secrets.identity_secret, home.ledger, home.snapshots.answer)
        self._held: set[str] = set()  # Studies that were left to the operator.
        self._was_halted = False

    def run(self) -> None:
        try:
            with FileLock(self._home.folder / "agent.lock", timeout=0):
                log.info("site %r is asking %s for work", self._name, self._home.transport.url)
                approval.sweep(self._home)
                self._poll_forever()
        except Timeout:
            raise ConfigError(f"another agent is running on {self._home.folder}") from None

    def _poll_forever(self) -> None:
        cursor, pause = "", _FIRST_PAUSE
        while True:
            try:
                if not cursor:  # At the start, and after any trouble.
                    approval.close_forgotten(self._home)
                ledger, wait = self._home.ledger, MAX_WAIT if cursor else 0
                mark = {} if ledger.halted or not cursor else {MARK_HEADER: ledger.audit.mark().model_dump_json()}
                news = self._home.transport.get("/agent/tasks", Tasks, mark, cursor=cursor, wait=wait)
                if self._handle(news):
                    cursor, pause = news.cursor, _FIRST_PAUSE
                    continue
            except _PASSING_TROUBLE as error:
                if getattr(error, "status", None) in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
                    raise
                log.warning("%s; trying again in %.1f s", error, pause)
            time.sleep(pause)
            cursor, pause = "", min(2 * pause, _LONGEST_PAUSE)

    def _handle(self, news: Tasks) -> bool:
        """Returns whether all went well. A task that is left undone comes back."""
        if news.renew_token:
            self._home.renew_token()
        halted = recovery.halt_if_stale(self._home, news.mark)
        if halted and not self._was_halted:
            log.error("the ledger may be out of date, so open studies are void; `covey site resume` goes on")
            approval.sweep(self._home)
        self._was_halted = halted
        self._held &= {task.study for task in news.tasks}
        due = [task for task in news.tasks if not (halted and task.step == "review")]
        return all([self._try(task) for task in due]) and len(due) == len(news.tasks)  # noqa: C419

    def _try(self, task: Task) -> bool:
        """One study's trouble must not stop the others."""
        about = {"study": task.study}
        try:
            try:
                self._do(task)
            except _PASSING_TROUBLE:
                raise
            except Refusal as refusal:
                # A message about the data may quote a cell, and logs travel.
                about_data = refusal.code in ("unreadable", "missing_column")
                cause = explain_refusal(self._name, refusal.code, refusal.columns) if about_data else refusal
                log.warning("refused: %s", cause, extra=about)
                approval.refuse(self._home, task.study, refusal)
            except Exception as error:
                log.error("%s", where_it_failed(error), extra=about)
                approval.refuse(self._home, task.study, Refusal("site_error", ""))
        except Unreachable:
            raise
        except _PASSING_TROUBLE as error:
            log.warning("%s", error, extra=about)
            return False
        return True

    def _do(self, task: Task) -> None:
        transport, study = self._home.transport, f"/agent/studies/{task.study}"
        attempt = f"{study}/attempts/{task.attempt}"
        match task.step:
            case "review":
                self._review(task.study)
            case "key":
                transport.post(f"{attempt}/key", self._gate.offer_key(task.study, task.attempt))
            case "answer":
                answer = self._gate.answer(transport.get(f"{attempt}/rounds/{task.round}", RoundRequest))
                mark = {MARK_HEADER: recovery.leave_mark(self._home).model_dump_json()}
                transport.post(f"{attempt}/rounds/{task.round}/answer", answer, mark)
            case "label" | "close":
                if task.step == "label":
                    self._label(task.study)
                approval.close(self._home, task.study)
                transport.post(f"{study}/done")

    def _review(self, study_id: str) -> None:
        if study_id in self._held and not self._home.ledger.entry(study_id):
            return
        proposal = approval.fetch_proposal(self._home, study_id)
        if self._home.ledger.entry(study_id):
            approval.confirm(self._home, proposal)
            return
        approval.check_policy(self._home, proposal)
        automatic = self._home.config().policy.auto_approve
        if automatic and approval.approve(self._home, proposal, by_policy=True):
            log.info("approved by policy", extra={"study": study_id})
            return
        self._held.add(study_id)
        why = "may misread the data or single people out, and " if automatic else ""
        log.warning("the study %swaits for `covey site approve %s`", why, study_id, extra={"study": study_id})

    def _label(self, study_id: str) -> None:
        entry = self._home.ledger.entry(study_id)
        if entry is None or not entry.open:
            return
        model = self._home.transport.get(f"/models/{study_id}", ModelFile)
        if model.study.digest != entry.proposal.study.digest:
            log.error("the model is not of the approved study, so no rows were labelled", extra={"study": study_id})
            return
        results = self._home.results(study_id)
        Model(model).save(results / "model.json")
        write_labels(results / "labels.csv", *self._home.snapshots.label(study_id, model))
        log.info("finished; labels are in %s", results / "labels.csv", extra={"study": study_id})
