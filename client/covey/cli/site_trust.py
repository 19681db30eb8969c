"""What `covey site trust` does: show and pin the other sites' keys, and take the operator's word on shared noise."""

import re
import sys
import textwrap
from collections.abc import Mapping

import typer

from covey.site import reporting, roster
from covey.site.home import Home
from covey_core.base.documents import check_name
from covey_core.base.errors import ConfigError
from covey_core.design.privacy import Privacy
from covey_core.privacy.accounting import NoisePlan
from covey_core.privacy.fingerprint import fingerprint_of
from covey_core.privacy.roster import MIN_SITES_TO_SHARE_NOISE
from covey_core.wire.outlook import gain_in_words

_WIDTH = 100


def show_pins(home: Home) -> None:
    """Print the site's own key and its pins."""
    print(f"This site: {home.config().name} {home.secrets.identity_key}")
    for name, key in sorted(home.ledger.pins().items()):
        print(f"Pinned: {name} {key}")


def pin(home: Home, site: str, typed_key: str) -> None:
    """Pin one site's key. That is no consent to shared noise."""
    check_name(site)
    key = typed_key.strip().lower()
    config = home.config()
    if not re.fullmatch(r"[0-9a-f]{64}", key) or key == home.secrets.identity_key or site == config.name:
        raise ConfigError("give another site's name, and the 64 hexadecimal digits that its `covey site trust` shows")
    earlier = home.ledger.pins().get(site, key)
    home.ledger.pin(site, key)
    print(f"Pinned {site}." if earlier == key else f"Pinned {site}. Its KEY CHANGED from {earlier}.")
    if not config.policy.shared_noise:
        print("This site still adds all of its own noise. To share it, see `covey site trust --roster`.")
    reporting.send_if_reachable(home)


def unpin(home: Home, site: str) -> None:
    """Forget one site's key."""
    if site not in home.ledger.pins():
        raise ConfigError(f"{site!r} is not pinned")
    home.ledger.pin(site, None)
    print(f"Unpinned {site}.")
    reporting.send_if_reachable(home)


def show_roster(home: Home) -> None:
    """Print the coordinator's roster, its fingerprint, and how and on what terms to confirm it."""
    keys = roster.fetch(home)
    _print_roster(home, keys)
    _say(
        "Check that you know every site above. Then compare the whole fingerprint with the operator of EACH of them, "
        "by a way that avoids the coordinator, such as a call. A site that you do not hear from could be the "
        "coordinator in disguise."
    )
    _print_terms(len(keys))
    if home.config().policy.shared_noise is False:
        consent = "Since site.toml has shared_noise = false, add --share-noise to agree to these terms too."
    else:
        consent = "That also agrees to these terms, unless you add --own-noise."
    _say(f"If all have the same, pin the keys with `covey site trust --roster FINGERPRINT`. {consent}")


def confirm_roster(home: Home, fingerprint: str, share_noise: bool | None) -> None:
    """Pin the roster if it has this fingerprint, and settle whether the site shares the noise."""
    keys = roster.fetch_matching(home, fingerprint)
    _print_roster(home, keys)
    if share_noise is not False:
        _print_terms(len(keys))
    if share_noise is None:
        share_noise = _agrees_to_share(home.config().policy.shared_noise)
    roster.confirm(home, keys, share_noise=share_noise)
    print(f"Pinned {len(keys) - 1} other site(s).")
    if share_noise:
        _say(
            "This site has agreed to share the noise in the studies that it approves from now on. The audit log "
            "records that. To withdraw, set shared_noise = false in site.toml."
        )
    else:
        _say("This site adds its own noise, as site.toml has shared_noise = false. To share it, add --share-noise.")
        if earlier := roster.approved_for_sharing(home):
            _say(f"These open studies were approved before, and may still share it: {', '.join(earlier)}.")
    reporting.send_if_reachable(home)


def _agrees_to_share(policy: bool | None) -> bool | None:
    """The operator's word where no option gives it, or None to leave a refusal in the policy as it is.

    A script agrees by giving the fingerprint, as it approves a study by its hash, but never against the policy.
    """
    if policy:
        return True
    if sys.stdin.isatty():
        return typer.confirm("Share the noise on these terms?", default=None if policy is None else False)
    return True if policy is None else None


def _print_roster(home: Home, keys: Mapping[str, str]) -> None:
    print(f"The coordinator's roster has {len(keys)} site(s):")
    rows = list(roster.listing(home, keys))
    width = max(len(site) for site, _, _ in rows)
    for site, key, change in rows:  # Not `print_table`, which would fold the keys on a narrow terminal.
        print(f"  {site:{width}}  {key:64}  {change}")
    print(f"\nFingerprint: {fingerprint_of(keys)}\n")


def _print_terms(n_sites: int) -> None:
    n_sharing = max(n_sites, MIN_SITES_TO_SHARE_NOISE)
    privacy = Privacy()
    own, shared = (NoisePlan(privacy, n_sharing, shared).epsilon_at_sites(2) for shared in (False, True))
    _say(
        f"With shared noise, each of {MIN_SITES_TO_SHARE_NOISE} or more sites adds only a part of the noise. Among "
        f"{n_sharing} sites, the noise in a result is then {gain_in_words(n_sharing)}. The terms:",
        end="\n",
    )
    terms = [
        "Your patients' guarantee then relies on the other sites to add their parts. It still holds if the coordinator "
        "colludes with one of them, and FAILS if it colludes with two or more.",
        f"A person whom several sites hold is less protected. In a study with epsilon {privacy.epsilon:g}, a person at "
        f"two sites has epsilon {shared:.2g}, and would have {own:.2g} with own noise.",
    ]
    for term in terms:
        print(textwrap.fill(term, _WIDTH, initial_indent="  - ", subsequent_indent="    "))
    print()


def _say(paragraph: str, end: str = "\n\n") -> None:
    print(textwrap.fill(paragraph, _WIDTH, break_on_hyphens=False), end=end)
