"""The analyst's side of a coordinator."""

import os
import re
import time
from collections.abc import Callable

from covey_core.base.errors import CoordinatorError, StudyFailed, Unreachable
from covey_core.study.file import StudySource, load_study
from covey_core.wire.messages import MAX_WAIT, OPEN_STATES, SiteInfo, StudyStatus

from .model import as_result
from .result import Result
from .transport import Transport

_PATIENCE_SECONDS = 60  # How long a waiting analyst bears with a coordinator that restarts.
_PROGRESS_SECONDS = 0.25


class SubmittedStudy:
    def __init__(self, transport: Transport, study_id: str) -> None:
        if not re.fullmatch(r"[0-9a-f]{16}", study_id):
            raise CoordinatorError(f"{study_id!r} is not a study's id; `covey study list` shows them")
        self._transport, self.id = transport, study_id

    def status(self, wait: float = 0) -> StudyStatus:
        return self._transport.get(f"/studies/{self.id}", StudyStatus, wait=wait)

    def cancel(self) -> None:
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
                time.sleep(0.5)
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
        reply = self._transport.post("/studies", load_study(study))
        return self.study(self._transport.parse(reply, StudyStatus).id)

    def study(self, study_id: str) -> SubmittedStudy:
        return SubmittedStudy(self._transport, study_id)

    def studies(self) -> list[StudyStatus]:
        return self._transport.get("/studies", list[StudyStatus])

    def sites(self) -> list[str]:
        return [site.name for site in self._transport.get("/sites", list[SiteInfo])]
