"""Bearer tokens. They are random and long, so a plain hash is enough to store them."""

import hashlib
import secrets


def new_token() -> str:
    return f"covey_{secrets.token_hex(32)}"


def hash_token(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
