"""Keep each site's latest report. It lies in the site's row, so a revocation deletes it and a backup holds it."""

from collections.abc import Collection, Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from sqlalchemy import select, update
from sqlalchemy.orm import Session, undefer

from covey_core.wire.outlook import Stance, Trust, stance_of
from covey_core.wire.reports import ColumnListing, SiteDetails, SiteReport

from .schema import Site


def keep(session: Session, name: str, report: SiteReport, digest: str) -> None:
    """Replace a site's report. `digest` is the site's own, which covers any key that this release ignores."""
    trust = report.trust.model_dump_json() if report.trust else None
    values = {"version": report.version, "report": report.model_dump_json(), "report_digest": digest, "trust": trust}
    session.execute(update(Site).filter_by(name=name).values(values))


def note_version(session: Session, name: str, version: str | None) -> None:
    """Keep the release that a site has joined with until it reports, so that it is not taken for 0.1.0."""
    session.execute(update(Site).filter_by(name=name, report_digest=None).values(version=version))


def forget(session: Session, name: str) -> None:
    """Take the site for one that has never reported."""
    session.execute(update(Site).filter_by(name=name).values(version=None, report=None, report_digest=None, trust=None))


def of_site(session: Session, name: str) -> SiteReport | None:
    """A site's report, if it has one."""
    report = session.scalar(select(Site.report).filter_by(name=name))
    return SiteReport.model_validate_json(report) if report else None


def of_sites(session: Session, names: Collection[str] | None = None) -> Iterator[tuple[Site, SiteReport | None]]:
    """These sites, or else all, in order of name and one at a time. Each comes with its report, if it has one."""
    query = select(Site).options(undefer(Site.report)).order_by(Site.name)
    if names is not None:
        query = query.where(Site.name.in_(names))
    for site in session.scalars(query, execution_options={"yield_per": 20}):
        yield site, SiteReport.model_validate_json(site.report) if site.report else None


class KeysAndTrust(NamedTuple):
    """Every site's identity key, and whom it has said that it trusts. Both are by the site's name."""

    keys: dict[str, str]
    trust: dict[str, Trust | None]

    @property
    def stances(self) -> dict[str, Stance]:
        """Where each site stands on sharing the noise among all."""
        return {site: stance_of(site, trust, self.keys) for site, trust in self.trust.items()}


def keys_and_trust(session: Session) -> KeysAndTrust:
    """All that the noise of a new study depends on."""
    rows = session.execute(select(Site.name, Site.identity_key, Site.trust).order_by(Site.name)).all()
    return KeysAndTrust(
        keys={name: key for name, key, _ in rows},
        trust={name: Trust.model_validate_json(trust) if trust else None for name, _, trust in rows},
    )


def details(session: Session) -> list[SiteDetails]:
    """Every site, as analysts and admins see it."""
    stances = keys_and_trust(session).stances
    return [
        SiteDetails(
            name=site.name,
            online=site.online,
            last_seen=datetime.fromtimestamp(site.last_seen, UTC) if site.last_seen else None,
            version=site.version,
            datasets=_offered(report),
            shared_noise=stances.get(site.name),
        )
        for site, report in of_sites(session)
    ]


def _offered(report: SiteReport | None) -> dict[str, ColumnListing] | None:
    """The listings without the names that serve only to check a study."""
    if report is None or report.datasets is None:
        return None
    return {name: listing.model_copy(update={"also_accepted": []}) for name, listing in report.datasets.items()}
