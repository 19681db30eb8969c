"""The sites of one attempt, with their keys, and whether they share the noise."""

from collections.abc import Collection, Iterable, Mapping
from typing import Annotated

from pydantic import Field

from covey_core.base.documents import Document, Name
from covey_core.base.limits import MAX_SITES
from covey_core.design.privacy import Unit

MIN_SITES_TO_SHARE_NOISE = 3  # With two, each would have to add the whole noise anyway.
Key = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]  # A public key, in hexadecimal.


class Member(Document):
    """A site's signed key for one attempt."""

    site: Name
    identity_key: Key
    mask_key: Key
    signature: Annotated[str, Field(pattern=r"^[0-9a-f]{128}$")]


class KeyOffer(Document):
    """A site's key for an attempt, and the terms on which it takes part."""

    member: Member
    pins: Annotated[dict[Name, Key], Field(max_length=MAX_SITES)]  # The identity keys that it expects of other sites.
    unit: Unit | None = None
    shared_noise: bool = False  # Whether it agrees to share the noise.


class Roster(Document):
    """The sites of one attempt, and whether they share the noise."""

    members: Annotated[list[Member], Field(min_length=1, max_length=MAX_SITES)]
    shared_noise: bool


def has_pinned_all(site: str, pins: Mapping[str, str], keys: Mapping[str, str]) -> bool:
    """Whether a site's pins have each of these identity keys, other than its own."""
    return all(pins.get(other) == key for other, key in keys.items() if other != site)


def may_share_noise(site: str, pins: Mapping[str, str], members: Collection[Member]) -> bool:
    """Whether a site may rely on the others' noise: they must be enough, and it must have pinned all their keys."""
    keys = {member.site: member.identity_key for member in members}
    return len(keys) >= MIN_SITES_TO_SHARE_NOISE and has_pinned_all(site, pins, keys)


def make_roster(offers: Iterable[KeyOffer]) -> Roster:
    """The roster of these sites, by name. The noise is shared only if every site agrees to it and may do so."""
    offers = sorted(offers, key=lambda offer: offer.member.site)
    members = [offer.member for offer in offers]
    shared = all(offer.shared_noise and may_share_noise(offer.member.site, offer.pins, members) for offer in offers)
    return Roster(members=members, shared_noise=shared)


def stated_units(offers: Iterable[KeyOffer]) -> dict[str, Unit]:
    """What each site's guarantee is about, a person or a row, for the sites that have said."""
    return dict(sorted((offer.member.site, offer.unit) for offer in offers if offer.unit))
