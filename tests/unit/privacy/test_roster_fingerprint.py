"""One roster has one fingerprint, however it is ordered or retyped, and no other roster has it."""

import hashlib

import pytest

from covey_core.base.errors import ConfigError
from covey_core.privacy.fingerprint import fingerprint_of, read_fingerprint

A, B, C = (digit * 64 for digit in "abc")
KEYS = {"north": A, "Zürich": B}


def test_the_fingerprint_is_all_of_the_sha_256_of_the_sorted_roster():
    canonical = f'["covey roster",[["Z\\u00fcrich","{B}"],["north","{A}"]]]'
    assert fingerprint_of(KEYS).replace("-", "") == hashlib.sha256(canonical.encode()).hexdigest()
    assert fingerprint_of(dict(reversed(KEYS.items()))) == fingerprint_of(KEYS)


def test_every_change_of_a_name_a_key_or_the_members_changes_it():
    others = [
        {"north": B, "Zürich": A},
        {"north": A, "Zürich": C},
        {"North": A, "Zürich": B},
        {"north ": A, "Zürich": B},
        {"north": A},
        KEYS | {"south": C},
        {f'Zürich","{B}"],["north': A},
    ]
    assert len(set(map(fingerprint_of, [KEYS, *others]))) == 1 + len(others)


@pytest.mark.parametrize(
    "retype",
    [
        str.upper,
        lambda text: text.replace("-", ""),
        lambda text: f" {text.replace('-', '  ')}\n",
        lambda text: text.replace("-", ":"),
        lambda text: text.replace("-", "\N{EN DASH}"),
        lambda text: text.replace("0", "O").replace("1", "l"),
    ],
)
def test_it_is_read_as_people_retype_it(retype):
    assert read_fingerprint(retype(fingerprint_of(KEYS))) == fingerprint_of(KEYS)


@pytest.mark.parametrize(
    ("typed", "cause"), [("", "has 0"), (A[:-1], "has 63"), (A + "a", "has 65"), ("g" * 64, "'g'")]
)
def test_a_part_of_it_is_not_enough(typed, cause):
    with pytest.raises(ConfigError, match=cause):
        read_fingerprint(typed)
