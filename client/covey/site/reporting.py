"""Tell the coordinator which release the site runs, what it supports, whom it trusts, and what it lists."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from types import MappingProxyType

from covey_core.base.errors import ConfigError, CoordinatorError
from covey_core.base.version import VERSION
from covey_core.wire.capabilities import supported
from covey_core.wire.outlook import Trust
from covey_core.wire.reports import SiteReport

from .config import SiteConfig
from .home import Home
from .listing import listed_datasets

log = logging.getLogger(__name__)

_LISTED = "listed"  # The event in the audit log.


def report_of(config: SiteConfig, pins: Mapping[str, str] = MappingProxyType({})) -> SiteReport:
    """The site's report. It follows from the release, the settings and the pins, and no data is read for it."""
    return SiteReport(
        version=VERSION,
        supports=sorted(supported().paths),
        datasets=listed_datasets(config),
        trust=Trust(pins=dict(sorted(pins.items())), shared_noise=config.policy.shared_noise),
    )


def send_current(home: Home) -> None:
    """Send the report as it is now."""
    send(home, report_of(home.config(), home.ledger.pins()))


def send_if_reachable(home: Home) -> None:
    """Let the coordinator know of a change at once. If it cannot be told now, it will ask the agent."""
    with suppress(CoordinatorError):
        send_current(home)


def send(home: Home, report: SiteReport) -> None:
    """Replace the report that the coordinator has. Names go into the audit log first, once for each change."""
    if report.datasets is not None:
        n_names = sum(len(listing.names) for listing in report.datasets.values())
        digest = report.replace(trust=None).digest  # A new pin makes no new list.
        detail = f"the names of {len(report.datasets)} data set(s) and {n_names:,} column(s); hash {digest}"
        if home.ledger.audit.latest_detail(_LISTED) != detail:
            home.ledger.note(None, _LISTED, detail)
    home.transport.post("/agent/report", report, digest=report.digest)


class CurrentReport:
    """The site's report, made again only when `site.toml` or a pin has changed."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._settings = home.config_path.read_bytes()
        self._pins = home.ledger.pins()
        self._report = report_of(home.config(), self._pins)

    def get(self) -> SiteReport:
        """The latest report. A half-edited `site.toml` must not stop the studies that are running."""
        try:
            settings = self._home.config_path.read_bytes()
            pins = self._home.ledger.pins()
            if settings != self._settings or pins != self._pins:
                self._settings = settings
                self._pins = pins
                self._report = report_of(self._home.config(), pins)
        except (ConfigError, OSError):  # The edit may have been meant to withdraw consent.
            log.warning("site.toml cannot be read, so the site lists no names; `covey site check` shows why")
            self._report = self._report.replace(datasets=None)
        return self._report
