"""Sites' lasting identities (Ed25519), and the fresh keys (X25519) that they sign for each attempt."""

import json
from collections import Counter
from collections.abc import Sequence

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey

from .roster import KeyOffer, Member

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
    keys = {member.site: member.identity_key for member in members}
    pins = [
        (offer.member.site, site, key == keys[site])
        for offer in offers
        for site, key in offer.pins.items()
        if site in keys
    ]
    confirmed = {site for _, site, agrees in pins if agrees}
    disputes = [(doubter, site) for doubter, site, agrees in pins if not agrees]
    # The coordinator cannot know who is right, so it leaves out as few sites as it can.
    while disputes := [pair for pair in disputes if not faults.keys() & pair]:
        n_disputes = Counter(site for pair in disputes for site in pair)
        doubter, site = max(disputes, key=lambda pair: max(n_disputes[one] for one in pair))
        if n_disputes[doubter] + (site in confirmed) > n_disputes[site]:
            faults[doubter] = f"site {doubter!r} has pinned an old or wrong key for {site!r}"
        else:
            faults[site] = f"the key of site {site!r} is not the one that {doubter!r} has pinned"
    return faults
