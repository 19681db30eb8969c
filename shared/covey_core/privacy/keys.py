"""Sites' lasting identities (Ed25519), and the fresh keys (X25519) that they sign for each attempt."""

import json

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from ..messages import Member


def identity_key(identity_secret: bytes) -> str:
    return Ed25519PrivateKey.from_private_bytes(identity_secret).public_key().public_bytes_raw().hex()


def _statement(site: str, mask_key: str, study_digest: str, attempt: int) -> bytes:
    return json.dumps(["covey mask key", site, mask_key, study_digest, attempt]).encode()


def sign_member(site: str, identity_secret: bytes, mask_secret: bytes, study_digest: str, attempt: int) -> Member:
    mask_key = X25519PrivateKey.from_private_bytes(mask_secret).public_key().public_bytes_raw().hex()
    signer = Ed25519PrivateKey.from_private_bytes(identity_secret)
    signature = signer.sign(_statement(site, mask_key, study_digest, attempt)).hex()
    return Member(site=site, identity_key=identity_key(identity_secret), mask_key=mask_key, signature=signature)


def is_signed(member: Member, study_digest: str, attempt: int) -> bool:
    try:
        Ed25519PublicKey.from_public_bytes(bytes.fromhex(member.identity_key)).verify(
            bytes.fromhex(member.signature), _statement(member.site, member.mask_key, study_digest, attempt)
        )
    except InvalidSignature:
        return False
    return True
