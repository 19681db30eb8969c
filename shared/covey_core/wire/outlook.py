"""Which noise a study will get, by what its sites have reported. It only informs: each site's gate decides."""

from collections.abc import Mapping, Sequence
from typing import Literal, Self

from covey_core.base.documents import Name, TolerantDocument
from covey_core.privacy.accounting import sharing_gain
from covey_core.privacy.roster import MIN_SITES_TO_SHARE_NOISE, Key, has_pinned_all

Stance = Literal["confirmed", "unconfirmed", "other key", "opted out", "not reported"]

_MAX_NAMED = 5  # Sites in one clause. The rest are counted.
_CLAUSES = {
    "unconfirmed": "the roster is yet to be confirmed by {}",
    "other key": "a pinned key is out of date at {}, which will cost the study a site",
    "opted out": "the policy forbids it at {}",
    "not reported": "no consent is reported by {}, as none is before Covey 0.3.0",
}


class Trust(TolerantDocument):
    """The keys that a site has pinned, and whether it agrees to share the noise; None if its operator has not said."""

    pins: dict[Name, Key]
    shared_noise: bool | None


def stance_of(site: str, trust: Trust | None, keys: Mapping[str, str]) -> Stance:
    """Where a site stands on sharing the noise among the sites that have these identity keys."""
    if trust is None:
        return "not reported"
    if any(keys.get(other, pinned) != pinned for other, pinned in trust.pins.items()):
        return "other key"
    if trust.shared_noise is False:
        return "opted out"
    return "confirmed" if trust.shared_noise and has_pinned_all(site, trust.pins, keys) else "unconfirmed"


class NoiseOutlook(TolerantDocument):
    """Whether some sites will share the noise of a private study, and what stands in the way."""

    shared: bool
    n_sites: int
    holdouts: dict[Name, Stance | Name] = {}  # The sites that are not "confirmed". A later release may have more.
    too_late: bool = False  # A site has approved the study with its own noise, or the rounds have begun with it.

    @classmethod
    def of(cls, stances: Mapping[str, str], *, too_late: bool = False) -> Self:
        """The outlook of a study of these sites."""
        holdouts = {site: stance for site, stance in stances.items() if stance != "confirmed"}
        shared = len(stances) >= MIN_SITES_TO_SHARE_NOISE and not holdouts and not too_late
        return cls(shared=shared, n_sites=len(stances), holdouts=holdouts, too_late=too_late)

    @property
    def obstacles(self) -> str:
        """Which sites keep the noise from being shared, and why; empty if none does."""
        sites_by_clause: dict[str, list[str]] = {}
        for site, stance in self.holdouts.items():
            sites_by_clause.setdefault(_CLAUSES.get(stance, "it is held up by {}"), []).append(site)
        return "; ".join(clause.format(_named(sites)) for clause, sites in sites_by_clause.items())

    @property
    def in_words(self) -> str:
        """The outlook for an analyst, in a sentence or two."""
        if self.n_sites < MIN_SITES_TO_SHARE_NOISE:
            return f"Own noise, since sharing it takes {MIN_SITES_TO_SHARE_NOISE} sites."
        gain = gain_in_words(self.n_sites)
        if self.shared:
            return f"Shared noise, which is {gain} than the sites' own."
        if not self.holdouts:
            return f"Own noise, as it was approved. Submitted again, the study would get shared noise, {gain}."
        is_unknown = set(self.holdouts.values()) == {"not reported"} and not self.too_late
        kind = "Own or shared noise" if is_unknown else "Own noise"
        when = " in a later study" if self.too_late else ""
        return f"{kind}. Sharing would make it {gain}{when}, but {self.obstacles}."


def gain_in_words(n_sites: int) -> str:
    """How shared noise compares with so many sites' own."""
    return f"{sharing_gain(n_sites):.2g} times smaller"


def _named(sites: Sequence[str]) -> str:
    named = ", ".join(sites[:_MAX_NAMED])
    return f"{named} and {len(sites) - _MAX_NAMED} more" if len(sites) > _MAX_NAMED else named
