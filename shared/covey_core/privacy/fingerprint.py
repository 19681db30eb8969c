"""One fingerprint over all sites' names and identity keys, which operators compare among themselves."""

import hashlib
import json
import re
import textwrap
from collections.abc import Mapping

from covey_core.base.errors import ConfigError

# Derived: a coordinator chooses both of the rosters that it wants to look alike, so a collision takes only the root
# of the number of fingerprints. All of SHA-256 leaves it 2^128 tries.
_DIGITS = 64
_GROUP = 4
_LOOK_ALIKES = str.maketrans("oil", "011")


def fingerprint_of(keys: Mapping[str, str]) -> str:
    """The fingerprint of these identity keys by site, in whichever order they come."""
    canonical = json.dumps(["covey roster", sorted(keys.items())], separators=(",", ":"))
    return _grouped(hashlib.sha256(canonical.encode()).hexdigest())


def read_fingerprint(typed: str) -> str:
    """A fingerprint that someone has retyped, as `fingerprint_of` writes it. Raises ConfigError unless it is whole."""
    digits = re.sub(r"[\W_]", "", typed).lower().translate(_LOOK_ALIKES)
    if stray := re.search(r"[^0-9a-f]", digits):
        raise ConfigError(f"a fingerprint has only the digits 0 to 9 and a to f, and this one has {stray[0]!r}")
    if len(digits) != _DIGITS:
        raise ConfigError(f"a fingerprint has {_DIGITS} digits, and this one has {len(digits)}; give all of it")
    return _grouped(digits)


def _grouped(digits: str) -> str:
    return "-".join(textwrap.wrap(digits, _GROUP))
