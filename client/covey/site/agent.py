"""The site's daemon. It only dials out: it asks the coordinator for tasks, and does them."""

import logging
import sqlite3
import time
from http import HTTPStatus

from filelock import FileLock, Timeout

from covey.files import write_labels
from covey.result import Result
from covey_core.base.errors import (
    ConfigError,
    CoordinatorError,
    DataError,
    NotUnderstood,
    Refusal,
    Unreachable,
    explain_refusal,
    where_it_failed,
)
from covey_core.engine.devices import check_device
from covey_core.privacy.timing import Delay, hidden_by, too_heavy
from covey_core.tasks.cluster.result import ModelFile
from covey_core.wire.messages import CHECKPOINT_HEADER, MAX_WAIT, Assignment, Assignments, Proposal
from covey_core.wire.reports import SiteReport
from covey_core.wire.rounds import RoundRequest

from . import approval, datasets, recovery, reporting
from .home import Home

log = logging.getLogger(__name__)

# Seconds before trying again. The pause doubles from the first to the longest.
_FIRST_PAUSE = 0.1
_LONGEST_PAUSE = 10.0
_PASSING_TROUBLE = CoordinatorError, ConfigError, OSError, sqlite3.OperationalError
_Circumstances = tuple[int, set[str]]  # When site.toml was last written, and the faulty data sets.


class Agent:
    """Does a site's tasks, one at a time. All that a restart needs is in the site's folder."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._name = home.config().name
        check_device(home.config().device)
        self._left: dict[str, _Circumstances] = {}  # Studies that wait for the operator, until these change.
        self._was_halted = False
        self._report = reporting.CurrentReport(home)

    def run(self) -> None:
        """Work until the process is stopped or the token is revoked."""
        try:
            with FileLock(self._home.folder / "agent.lock", timeout=0), approval.closing_all_if_shut_out(self._home):
                approval.sweep(self._home)
                self._settle_new_datasets()
                log.info("site %r is asking %s for work", self._name, self._home.transport.url)
                self._poll_forever()
        except Timeout:
            raise ConfigError(f"another agent is running on {self._home.folder}") from None

    def _settle_new_datasets(self) -> None:
        """Settle the forms that are missing. It is before the first request, so that no study has a say in it."""
        for name, dataset in self._home.config().datasets.items():
            datasets.require_unit(name, dataset)
            if dataset.settled or name in self._home.ledger.faulty_datasets():
                continue
            try:
                datasets.settle(self._home, name)
                log.info("the form of data set %r is now in site.toml", name)
            except (DataError, ConfigError, OSError):  # The message may quote a cell, and logs travel.
                log.error("data set %r waits; `covey site check` shows why", name)

    def _poll_forever(self) -> None:
        cursor = ""
        pause = _FIRST_PAUSE
        while True:
            try:
                if not cursor:  # At the start, and after any trouble.
                    approval.close_forgotten(self._home)
                news = self._poll(cursor, self._report.get())
                if self._handle(news):
                    cursor = news.cursor
                    pause = _FIRST_PAUSE
                    continue
            except _PASSING_TROUBLE as error:
                if getattr(error, "status", None) in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
                    raise
                log.warning("%s; trying again in %.1f s", error, pause)
            time.sleep(pause)
            cursor = ""
            pause = min(2 * pause, _LONGEST_PAUSE)

    def _poll(self, cursor: str, report: SiteReport) -> Assignments:
        """Ask for tasks. Without a cursor it neither waits nor sends a checkpoint, as the ledger is unchecked."""
        ledger = self._home.ledger
        headers = {}
        if cursor and not ledger.halted:
            headers[CHECKPOINT_HEADER] = ledger.audit.checkpoint().model_dump_json()
        wait = MAX_WAIT if cursor else 0
        transport = self._home.transport
        return transport.get("/agent/tasks", Assignments, headers, cursor=cursor, wait=wait, report=report.digest)

    def _handle(self, news: Assignments) -> bool:
        """Do what a poll's reply asks. Returns whether all went well; a task that is left undone comes back."""
        if news.renew_token:
            self._home.renew_token()
        halted = recovery.halt_if_stale(self._home, news.mark)
        if halted and not self._was_halted:
            log.error("the ledger may be out of date, so open studies are void; `covey site resume` goes on")
            approval.sweep(self._home)
        self._was_halted = halted
        self._left = {task.study: self._left[task.study] for task in news.tasks if task.study in self._left}
        reported = self._try_to_report() if news.send_report else True
        due = [task for task in news.tasks if not (halted and task.step == "review")]
        outcomes = [self._try(task) for task in due]
        return reported and all(outcomes) and len(due) == len(news.tasks)

    def _try_to_report(self) -> bool:
        """A report that is turned down must not stop the studies."""
        try:
            reporting.send(self._home, self._report.get())
        except CoordinatorError as error:
            log.warning("the site's report was not taken: %s", error)
            return False
        return True

    def _try(self, task: Assignment) -> bool:
        """Do a task, and return whether it is done. One study's trouble must not stop the others."""
        try:
            self._do_or_refuse(task)
        except Unreachable:
            raise
        except _PASSING_TROUBLE as error:
            log.warning("%s", error, extra={"study": task.study})
            return False
        return True

    def _do_or_refuse(self, task: Assignment) -> None:
        """Do a task. Any error but passing trouble makes the site leave the study."""
        about = {"study": task.study}
        try:
            self._do(task)
            return
        except NotUnderstood as problem:  # It is raised while a message is parsed, and so before any row is read.
            refusal = Refusal("upgrade", str(problem))
            log.error("refused: %s", problem, extra=about)
        except _PASSING_TROUBLE:
            raise
        except Refusal as raised:
            refusal = raised
            # A message about the data may quote a cell, and logs travel.
            cause = explain_refusal(self._name, refusal.code, []) if refusal.code == "unreadable" else refusal
            log.warning("refused: %s", cause, extra=about)
        except Exception as error:
            refusal = Refusal("site_error", "")
            log.error("%s", where_it_failed(error), extra=about)
        approval.refuse(self._home, task.study, refusal)
        if task.step == "label" and refusal.code == "upgrade":  # The study has ended, so no later task closes it.
            self._close(task.study)

    def _do(self, task: Assignment) -> None:
        transport = self._home.transport
        attempt = f"/agent/studies/{task.study}/attempts/{task.attempt}"
        match task.step:
            case "review":
                self._review(task.study)
            case "key":
                transport.post(f"{attempt}/key", self._home.gate.offer_key(task.study, task.attempt))
            case "answer":
                request = transport.get(f"{attempt}/rounds/{task.round}", RoundRequest)
                answer = self._home.gate.answer(request)
                headers = {CHECKPOINT_HEADER: recovery.leave_checkpoint(self._home).model_dump_json()}
                transport.post(f"{attempt}/rounds/{task.round}/answer", answer, headers)
            case "label":
                self._take_result(task.study)
                self._close(task.study)
            case "close":
                self._close(task.study)
            case unknown:
                raise Refusal("upgrade", f"this release has no step {unknown!r}; upgrade")

    def _close(self, study_id: str) -> None:
        approval.close(self._home, study_id)
        self._home.transport.post(f"/agent/studies/{study_id}/done")

    def _review(self, study_id: str) -> None:
        """Approve the study if the policy does. Otherwise leave it to the operator, and say so once."""
        home = self._home
        about = {"study": study_id}
        if home.ledger.entry(study_id):
            approval.confirm(home, approval.fetch_proposal(home, study_id))
            return
        if self._left.get(study_id) == self._circumstances():
            return
        try:
            reason = approval.approve_unasked(home, approval.fetch_proposal(home, study_id))
        except datasets.NotReady as problem:
            log.error("the study waits, since %s", problem, extra=about)
        else:
            if reason is None:
                log.info("approved by policy", extra=about)
                return
            log.warning("the study waits for `covey site approve %s`, since %s", study_id, reason, extra=about)
        self._left[study_id] = self._circumstances()

    def _circumstances(self) -> _Circumstances:
        return self._home.config_path.stat().st_mtime_ns, self._home.ledger.faulty_datasets()

    def _take_result(self, study_id: str) -> None:
        """Keep a copy of the result, and label the site's rows if it is a model."""
        about = {"study": study_id}
        entry = self._home.ledger.entry(study_id)
        if entry is None or not entry.open:
            return
        result = self._home.transport.get_result(study_id)
        if result.study.digest != entry.proposal.study.digest:
            log.error("the result is not of the approved study, so no rows were labelled", extra=about)
            return
        path = self._home.results(study_id) / result.file_name
        Result(result).save(path)
        if isinstance(result, ModelFile):
            self._label(entry.proposal, result)
        else:
            log.info("finished; the result is in %s", path, extra=about)

    def _label(self, proposal: Proposal, model: ModelFile) -> None:
        """Write each row's cluster to labels.csv."""
        about = {"study": proposal.id}
        grouping, _ = model.rule.grouping(proposal.study)
        delay = Delay.after_labelling(proposal.study, grouping)
        if problem := too_heavy(proposal.study, grouping.work, delay):
            log.error("the model %s, so no rows were labelled", problem, extra=about)
            return
        path = self._home.results(proposal.id) / "labels.csv"
        tries = self._home.ledger.begin_look(proposal.id, "labelling", model.digest)
        with hidden_by(delay.on_try(tries)):  # The coordinator chose the model, and sees when the site is done.
            write_labels(path, *self._home.snapshots.label(proposal, model))
        self._home.ledger.finish_look(proposal.id, "labelling")
        log.info("finished; labels are in %s", path, extra=about)
