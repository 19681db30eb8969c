"""Sites' lasting identities (Ed25519), and the fresh keys (X25519) that they sign for each attempt."""

import json
from collections import Counter
from collections.abc import Sequence

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey

from ..messages import KeyOffer, Member

_ANY_KEY = X25519PrivateKey.generate()  # A weak key fails an exchange with every other.


def identity_key(identity_secret: bytes) -> str:
    return Ed25519PrivateKey.from_private_bytes(identity_secret).public_key().public_bytes_raw().hex()


def _statement(site: str, mask_key: str, study_digest: str, attempt: int) -> bytes:
    return json.dumps(["covey mask key", site, mask_key, study_digest, attempt]).encode()


def sign_member(site: str, identity_secret: bytes, mask_secret: bytes, study_digest: str, attempt: int) -> Member:
    mask_key = X25519PrivateKey.from_private_bytes(mask_secret).public_key().public_bytes_raw().hex()
    signer = Ed25519PrivateKey.from_private_bytes(identity_secret)
    signature = signer.sign(_statement(site, mask_key, study_digest, attempt)).hex()
    return Member(site=site, identity_key=identity_key(identity_secret), mask_key=mask_key, signature=signature)


def is_sound(member: Member, study_digest: str, attempt: int) -> bool:
    """Whether the mask key is signed for this attempt, and is not one of the few that make no shared secret."""
    try:
        Ed25519PublicKey.from_public_bytes(bytes.fromhex(member.identity_key)).verify(
            bytes.fromhex(member.signature), _statement(member.site, member.mask_key, study_digest, attempt)
        )
        _ANY_KEY.exchange(X25519PublicKey.from_public_bytes(bytes.fromhex(member.mask_key)))
    except (InvalidSignature, ValueError):
        return False
    return True


def key_faults(offers: Sequence[KeyOffer]) -> dict[str, str]:
    """The sites whose keys or pins would make the others refuse a roster, each with the cause."""
    members = [offer.member for offer in offers]
    uses = Counter(key for member in members for key in (member.identity_key, member.mask_key))
    faults = {
        member.site: f"site {member.site!r} has the same key as another site"
        for member in members
        if uses[member.identity_key] > 1 or uses[member.mask_key] > 1
    }
    for member in members:
        if member.site not in faults:
            others = [offer for offer in offers if offer.member.site not in faults]
            faults |= _pin_faults(member, others)
    return faults


def _pin_faults(member: Member, offers: Sequence[KeyOffer]) -> dict[str, str]:
    """If most sites that pinned this one know another key, its key has changed. If not, their pins are wrong."""
    pins = {offer.member.site: offer.pins[member.site] for offer in offers if member.site in offer.pins}
    doubters = [site for site, key in pins.items() if key != member.identity_key]
    if 2 * len(doubters) > len(pins):
        return {member.site: f"the key of site {member.site!r} is not the one that {doubters[0]!r} has pinned"}
    return {site: f"site {site!r} has pinned an old or wrong key for {member.site!r}" for site in doubters}
