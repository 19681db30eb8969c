"""Confirm the federation's roster: pin every site's key at once, by a fingerprint that the operators have compared."""

from collections.abc import Iterator, Mapping

from covey_core.base.errors import ConfigError
from covey_core.privacy.fingerprint import fingerprint_of, read_fingerprint
from covey_core.wire.messages import SiteInfo

from .home import Home

_CONSENT = (
    "to share the noise, which fails if the coordinator colludes with two sites, "
    "and gives less protection to a person at several sites"
)


def fetch(home: Home) -> dict[str, str]:
    """The identity keys that the coordinator now serves, by site.

    Raises ConfigError unless this site's true key is among them. So an operator who reads out a fingerprint vouches
    for that key.
    """
    sites = home.transport.get("/sites", list[SiteInfo])
    keys = dict(sorted((site.name, site.identity_key) for site in sites))
    advice = "do not confirm it, and tell the other operators"
    if len(set(keys.values())) < len(sites):
        raise ConfigError(f"the coordinator's roster repeats a name or a key; {advice}")
    if keys.get(home.config().name) != home.secrets.identity_key:
        raise ConfigError(f"the coordinator's roster does not have this site's own key under its name; {advice}")
    return keys


def fetch_matching(home: Home, typed_fingerprint: str) -> dict[str, str]:
    """The roster, if it has this fingerprint. The error keeps the right one back, lest it be pasted unchecked."""
    fingerprint = read_fingerprint(typed_fingerprint)
    keys = fetch(home)
    if fingerprint_of(keys) != fingerprint:
        raise ConfigError(
            "the roster that the coordinator serves now has another fingerprint, so nothing was pinned. "
            "Unless that is a typing error, a site has joined, left or changed its key, or the coordinator shows the "
            "sites different rosters; compare `covey site trust --roster` with the other operators again"
        )
    return keys


def confirm(home: Home, keys: Mapping[str, str], *, share_noise: bool | None) -> None:
    """Make the other sites' keys the only pins, and store the operator's word on sharing; None leaves the policy.

    A site that has left is unpinned, since two retired keys would let a coordinator pose as two colluding sites.
    """
    own_name = home.config().name
    others = {site: key for site, key in keys.items() if site != own_name}
    if share_noise is False:  # First, so that a crash cannot leave new pins beside an earlier consent.
        home.store_policy("shared_noise", False)
        home.ledger.note(None, "opted out", "of sharing the noise")
    home.ledger.replace_pins(others, f"the roster of {len(keys)} site(s), with fingerprint {fingerprint_of(keys)}")
    if share_noise:
        home.ledger.note(None, "consented", _CONSENT)
        home.store_policy("shared_noise", True)  # Last, so that a crash leaves no consent without its record.


def approved_for_sharing(home: Home) -> list[str]:
    """The open studies that were approved with consent to shared noise. A later change of policy leaves them so."""
    entries = {study: home.ledger.entry(study) for study in home.ledger.open_studies()}
    return [study for study, entry in entries.items() if entry and entry.shared_noise]


def listing(home: Home, keys: Mapping[str, str]) -> Iterator[tuple[str, str, str]]:
    """Each site of the roster, and each other pinned one: its name, its key, and what confirming would change."""
    pins = home.ledger.pins()
    own_name = home.config().name
    for site, key in keys.items():
        if site == own_name:
            yield site, key, "this site"
        elif site not in pins:
            yield site, key, "new"
        else:
            yield site, key, "pinned" if pins[site] == key else f"KEY CHANGED from {pins[site]}"
    for site in sorted(pins.keys() - keys.keys()):
        yield site, "", "LEFT; confirming unpins it"
