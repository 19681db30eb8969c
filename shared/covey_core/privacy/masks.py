"""Pairwise masks modulo 2^64, which cancel only in the total over all sites."""

from collections.abc import Sequence

import numpy as np
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from covey_core.base.arrays import Integers

from .roster import Member


def mask(size: int, site: str, mask_secret: bytes, members: Sequence[Member], context: bytes) -> Integers:
    """The `size` integers that a site adds to its answer to hide it.

    Every two sites derive the same random stream, which one adds and the other subtracts. So their masks cancel, but
    only if both used the same `context`.
    """
    own_key = X25519PrivateKey.from_private_bytes(mask_secret)
    total = np.zeros(size, np.int64)
    zeros = bytes(8 * size)
    for peer in members:
        if peer.site == site:
            continue
        secret = own_key.exchange(X25519PublicKey.from_public_bytes(bytes.fromhex(peer.mask_key)))
        key = HKDF(SHA256(), length=32, salt=None, info=b"covey mask " + context).derive(secret)
        # Each key makes one stream, so a fixed counter is safe.
        cipher = Cipher(algorithms.AES256(key), modes.CTR(bytes(16)))
        stream = np.frombuffer(cipher.encryptor().update(zeros), "<i8")
        if site < peer.site:
            total += stream
        else:
            total -= stream
    return total
