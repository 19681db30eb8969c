"""Which sites cannot run a study, by their reports. It saves a wait; each site still checks every study itself."""

from collections.abc import Iterable, Sequence

from sqlalchemy.orm import Session

from covey_core.columns.names import nearest
from covey_core.design.study import Study
from covey_core.wire.capabilities import lacking, needs, needs_to_read, supported_unreported
from covey_core.wire.messages import OPEN_STATES, Proposal
from covey_core.wire.reports import SiteReport, version_in_words
from covey_server.storage import reports
from covey_server.storage.schema import StudyRecord

from .lifecycle import MAX_QUOTED


def unfit_sites(session: Session, study: Study) -> dict[str, str]:
    """Each of the study's sites that could not take part, with the reason for the analyst."""
    needed = needs(study)
    reasons: dict[str, str] = {}
    for site, report in reports.of_sites(session, study.federation.sites):
        if site.version and report is None:  # It has only just joined, and is checked when it fetches the study.
            continue
        # Only the first few reasons are ever shown, so only they are worth a search for the nearest name.
        suggest = len(reasons) < MAX_QUOTED
        if reason := _why_too_old(site.name, report, needed) or _why_absent(site.name, report, study, suggest):
            reasons[site.name] = reason
    return reasons


def why_caller_is_too_old(session: Session, site: str, version: str | None, record: StudyRecord) -> str | None:
    """What the release that is calling for this site lacks for the rest of the study, as far as that is known."""
    report = reports.of_site(session, site) if version else None
    if version and (report is None or report.version != version):  # It has changed releases, and will soon report.
        return None
    study = Proposal.model_validate_json(record.proposal).study
    return _why_too_old(site, report, needs(study) if record.state in OPEN_STATES else needs_to_read(study))


def _why_too_old(site: str, report: SiteReport | None, needed: Sequence[str]) -> str | None:
    """What the site's release lacks of the needed capabilities, if anything."""
    available = set(report.supports) if report else supported_unreported().paths
    missing = lacking(needed, available)
    if not missing:
        return None
    version = version_in_words(report.version if report else None)
    what = ", ".join(missing[:MAX_QUOTED]) + _and_more(len(missing) - MAX_QUOTED)
    return f"site {site!r} runs Covey {version}, which does not support {what}; its operator must upgrade"


def _why_absent(site: str, report: SiteReport | None, study: Study, suggest: bool) -> str | None:
    """Which data set or column the study names and the site's listing rules out, if any."""
    if report is None or report.datasets is None:
        return None
    listing = report.datasets.get(study.dataset)
    if listing is None:
        hint = _hint(study.dataset, report.datasets) if suggest else ""
        return f"site {site!r} lists no data set {study.dataset!r}{hint}"
    absent = listing.surely_absent(study.column_names)
    if not absent:
        return None
    hint = _hint(absent[0], listing.columns) if suggest else ""
    others = f", nor {len(absent) - 1:,} more of the study's" if len(absent) > 1 else ""
    return f"site {site!r} lists no column {absent[0]!r}{hint}{others}"


def _hint(name: str, known: Iterable[str]) -> str:
    closest = nearest(name, known)
    return f" (the nearest is {closest!r})" if closest else " (`covey study sites` shows what it has)"


def _and_more(n_more: int) -> str:
    return f" and {n_more} more" if n_more > 0 else ""
