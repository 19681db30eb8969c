"""Foresee which noise a study will get, from the sites' reports and the terms of their approvals."""

from functools import cached_property

from sqlalchemy.orm import Session

from covey_core.wire.messages import OPEN_STATES
from covey_core.wire.outlook import NoiseOutlook, Trust, stance_of
from covey_server.storage import reports
from covey_server.storage.schema import Participant, StudyRecord


class Forecast:
    """The outlooks of studies in one transaction. It reads the sites once, and only if a study needs them."""

    def __init__(self, session: Session) -> None:
        self._session = session

    @cached_property
    def _sites(self) -> reports.KeysAndTrust:
        return reports.keys_and_trust(self._session)

    def of(self, record: StudyRecord) -> NoiseOutlook | None:
        """The study's outlook, if it is private and open."""
        if not record.private or record.state not in OPEN_STATES:
            return None
        if record.shared_noise:
            return NoiseOutlook(shared=True, n_sites=len(record.members))
        willing = [one for one in record.participants if one.standing in ("invited", "approved") and not one.revoked]
        keys = {one.site: self._sites.keys[one.site] for one in willing}
        stances = {one.site: stance_of(one.site, self._trust_of(one), keys) for one in willing}
        too_late = record.shared_noise is False or any(one.shared_noise is False for one in willing)
        return NoiseOutlook.of(stances, too_late=too_late)

    def _trust_of(self, participant: Participant) -> Trust | None:
        """The site's trust as it holds for this study, since consent that came with an approval stays."""
        trust = self._sites.trust[participant.site]
        if trust and participant.shared_noise:
            return trust.model_copy(update={"shared_noise": True})
        return trust
