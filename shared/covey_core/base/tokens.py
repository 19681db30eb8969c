"""Bearer tokens. They are random and long, so a plain hash is enough to store them."""

import hashlib
import secrets


def new_token() -> str:
    """A token of 256 random bits, with a prefix that shows what it is."""
    return f"covey_{secrets.token_hex(32)}"


def hash_token(token: str) -> str:
    """What is stored in a token's place."""
    return hashlib.sha256(token.encode()).hexdigest()
