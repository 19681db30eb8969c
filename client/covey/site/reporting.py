"""Tell the coordinator which release the site runs, what it supports, and what its operator has agreed to list."""

import logging

from covey_core.base.errors import ConfigError
from covey_core.base.version import VERSION
from covey_core.wire.capabilities import supported
from covey_core.wire.reports import SiteReport

from .config import SiteConfig
from .home import Home
from .listing import listed_datasets

log = logging.getLogger(__name__)

_LISTED = "listed"  # The event in the audit log.


def report_of(config: SiteConfig) -> SiteReport:
    """The site's report. It follows from the release and the settings, and no data is read for it."""
    return SiteReport(version=VERSION, supports=sorted(supported().paths), datasets=listed_datasets(config))


def send(home: Home, report: SiteReport) -> None:
    """Replace the report that the coordinator has. Names go into the audit log first, once for each change."""
    if report.datasets is not None:
        n_names = sum(len(listing.names) for listing in report.datasets.values())
        detail = f"the names of {len(report.datasets)} data set(s) and {n_names:,} column(s); hash {report.digest}"
        if home.ledger.audit.latest_detail(_LISTED) != detail:
            home.ledger.note(None, _LISTED, detail)
    home.transport.post("/agent/report", report, digest=report.digest)


class CurrentReport:
    """The site's report, made again only when `site.toml` has changed."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._settings = home.config_path.read_bytes()
        self._report = report_of(home.config())

    def get(self) -> SiteReport:
        """The latest report. A half-edited `site.toml` must not stop the studies that are running."""
        try:
            settings = self._home.config_path.read_bytes()
            if settings != self._settings:
                self._settings = settings
                self._report = report_of(self._home.config())
        except (ConfigError, OSError):  # The edit may have been meant to withdraw consent.
            log.warning("site.toml cannot be read, so the site lists no names; `covey site check` shows why")
            self._report = self._report.replace(datasets=None)
        return self._report
