"""The analyst's side of a coordinator."""

import os
import re
import time
from collections.abc import Callable
from http import HTTPStatus

from covey_core.base.errors import CoordinatorError, StudyFailed, Unreachable
from covey_core.study.file import StudySource, load_study
from covey_core.wire.messages import MAX_WAIT, OPEN_STATES, SiteInfo, StudyStatus
from covey_core.wire.reports import SiteDetails

from .model import as_result
from .result import Result
from .transport import Transport

_PATIENCE_SECONDS = 60  # How long a waiting analyst bears with a coordinator that restarts.
_PROGRESS_SECONDS = 0.25
_RETRY_SECONDS = 0.5


class SubmittedStudy:
    """A study at a coordinator."""

    def __init__(self, transport: Transport, study_id: str) -> None:
        if not re.fullmatch(r"[0-9a-f]{16}", study_id):
            raise CoordinatorError(f"{study_id!r} is not a study's id; `covey study list` shows them")
        self._transport = transport
        self.id = study_id

    def status(self, wait: float = 0) -> StudyStatus:
        """Where it stands, after waiting up to `wait` seconds for it to end."""
        return self._transport.get(f"/studies/{self.id}", StudyStatus, wait=wait)

    def cancel(self) -> None:
        """Stop it. Sites get back the budget that it has not spent."""
        self._transport.post(f"/studies/{self.id}/cancel")

    def model(self) -> Result:
        """The finished study's result, which is a `Model` if it has clusters."""
        return as_result(self._transport.get_result(self.id))

    def wait(self, timeout: float | None = None, on_status: Callable[[StudyStatus], None] | None = None) -> Result:
        """The result, once there is one. Raises StudyFailed, or TimeoutError while the study goes on."""
        last_contact = time.monotonic()
        deadline = last_contact + (float("inf") if timeout is None else timeout)
        while True:
            try:
                longest = _PROGRESS_SECONDS if on_status else MAX_WAIT
                status = self.status(max(0, min(longest, deadline - time.monotonic())))
            except Unreachable:
                if time.monotonic() > min(deadline, last_contact + _PATIENCE_SECONDS):
                    raise
                time.sleep(_RETRY_SECONDS)
                continue
            last_contact = time.monotonic()
            if on_status:
                on_status(status)
            if status.state == "finished":
                return self.model()
            if status.state not in OPEN_STATES:
                raise StudyFailed(status.error or f"study {self.id} was cancelled")
            if last_contact >= deadline:
                raise TimeoutError(f"study {self.id} is still {status.stage}")


class Coordinator:
    """A coordinator's URL and an analyst's token, and the certificates to trust if not the system's."""

    def __init__(self, url: str, token: str, ca_bundle: str | os.PathLike[str] | None = None) -> None:
        self._transport = Transport(url, token, ca_bundle)

    def submit(self, study: StudySource) -> SubmittedStudy:
        """Submit a study file, or a dict with its keys. Raises CoordinatorError if too few sites could run it."""
        reply = self._transport.post("/studies", load_study(study))
        return self.study(self._transport.parse(reply, StudyStatus).id)

    def study(self, study_id: str) -> SubmittedStudy:
        """A study that was submitted earlier."""
        return SubmittedStudy(self._transport, study_id)

    def studies(self) -> list[StudyStatus]:
        """Your latest studies, oldest first."""
        return self._transport.get("/studies", list[StudyStatus])

    def sites(self) -> list[str]:
        """The names of the sites that have joined."""
        return [site.name for site in self._transport.get("/sites", list[SiteInfo])]

    def site_details(self) -> list[SiteDetails]:
        """Each site's state and version, and the data sets and columns that its operator has agreed to list."""
        try:
            return self._transport.get("/sites/details", list[SiteDetails])
        except CoordinatorError as error:
            if error.status != HTTPStatus.NOT_FOUND:
                raise
            problem = f"the coordinator at {self._transport.url} keeps no details of sites; its admin must upgrade it"
            raise CoordinatorError(problem, error.status) from None
