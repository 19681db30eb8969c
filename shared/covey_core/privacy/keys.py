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
    """The public half of a site's identity, in hexadecimal. Other sites pin it."""
    return Ed25519PrivateKey.from_private_bytes(identity_secret).public_key().public_bytes_raw().hex()


def _statement(site: str, mask_key: str, study_digest: str, attempt: int) -> bytes:
    """What a site signs. It names the study and the attempt, so that the signature is of no use in another."""
    return json.dumps(["covey mask key", site, mask_key, study_digest, attempt]).encode()


def sign_member(site: str, identity_secret: bytes, mask_secret: bytes, study_digest: str, attempt: int) -> Member:
    """A site's entry in a roster: its public mask key for this attempt, signed with its identity."""
    mask_key = X25519PrivateKey.from_private_bytes(mask_secret).public_key().public_bytes_raw().hex()
    signer = Ed25519PrivateKey.from_private_bytes(identity_secret)
    signature = signer.sign(_statement(site, mask_key, study_digest, attempt)).hex()
    return Member(site=site, identity_key=identity_key(identity_secret), mask_key=mask_key, signature=signature)


def is_sound(member: Member, study_digest: str, attempt: int) -> bool:
    """Whether the mask key is signed for this attempt, and is not one of the few that make no shared secret."""
    try:
        identity = Ed25519PublicKey.from_public_bytes(bytes.fromhex(member.identity_key))
        statement = _statement(member.site, member.mask_key, study_digest, attempt)
        identity.verify(bytes.fromhex(member.signature), statement)
        _ANY_KEY.exchange(X25519PublicKey.from_public_bytes(bytes.fromhex(member.mask_key)))
    except (InvalidSignature, ValueError):
        return False
    return True


def key_faults(offers: Sequence[KeyOffer]) -> dict[str, str]:
    """The sites whose keys or pins would make the others refuse a roster, each with the cause."""
    faults = _repeated_keys([offer.member for offer in offers])
    disputes, confirmed = _compare_pins(offers)
    # The coordinator cannot know who is right, so it leaves out as few sites as it can.
    while disputes := [pair for pair in disputes if faults.keys().isdisjoint(pair)]:
        n_disputes = Counter(site for pair in disputes for site in pair)
        doubter, doubted = max(disputes, key=lambda pair: max(n_disputes[site] for site in pair))
        against_doubter = n_disputes[doubter]
        if doubted in confirmed:
            against_doubter += 1
        if against_doubter > n_disputes[doubted]:
            faults[doubter] = f"site {doubter!r} has pinned an old or wrong key for {doubted!r}"
        else:
            faults[doubted] = f"the key of site {doubted!r} is not the one that {doubter!r} has pinned"
    return faults


def _repeated_keys(members: Sequence[Member]) -> dict[str, str]:
    """The sites that have a key in common with another, each with the cause."""
    uses = Counter(key for member in members for key in (member.identity_key, member.mask_key))
    return {
        member.site: f"site {member.site!r} has the same key as another site"
        for member in members
        if uses[member.identity_key] > 1 or uses[member.mask_key] > 1
    }


def _compare_pins(offers: Sequence[KeyOffer]) -> tuple[list[tuple[str, str]], set[str]]:
    """The pins that differ from a site's key, as (doubter, doubted), and the sites whose key some pin confirms."""
    keys = {offer.member.site: offer.member.identity_key for offer in offers}
    disputes = []
    confirmed = set()
    for offer in offers:
        for site, pinned_key in offer.pins.items():
            if site not in keys:
                continue
            if pinned_key == keys[site]:
                confirmed.add(site)
            else:
                disputes.append((offer.member.site, site))
    return disputes, confirmed
