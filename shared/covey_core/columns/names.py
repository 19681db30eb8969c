"""When two spellings name the same column. Sites and the coordinator must agree on it."""

import heapq
import unicodedata
from collections.abc import Iterable
from difflib import get_close_matches
from itertools import pairwise

_SHORTLIST = 20  # Arbitrary: a longer one costs time, and seldom changes the nearest name.


def plain(text: str) -> str:
    """The text without differences of letter case, spacing or Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", text).split()).casefold()


def nearest(name: str, known: Iterable[str]) -> str | None:
    """The known name that `name` is likeliest to be a slip for, or None if none is close.

    Its time is linear in the names' total length, since only a shortlist is compared letter by letter.
    """
    wanted = plain(name)
    wanted_pairs = _letter_pairs(wanted)
    by_spelling = {plain(one): one for one in known}

    def overlap(spelling: str) -> float:
        pairs = _letter_pairs(spelling)
        return len(pairs & wanted_pairs) / len(pairs | wanted_pairs)

    shortlist = heapq.nlargest(_SHORTLIST, by_spelling, key=overlap)
    matches = get_close_matches(wanted, shortlist, n=1)
    return by_spelling[matches[0]] if matches else None


def _letter_pairs(text: str) -> set[tuple[str, str]]:
    return set(pairwise(f" {text} "))
