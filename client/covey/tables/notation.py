"""Numbers as people write them: with grouped digits, a limit's sign, or other scripts' digits."""

import math
import re
from typing import NamedTuple

from covey_core.columns.names import plain

from .columns import MISSING, spelling
from .scanning import BLANK, COMMA, COMMA_OR_GROUP, OTHER, POINT, POINT_OR_GROUP, WHOLE

_LIMIT_SIGN = re.compile(r"^(?:[<>]=?|[≤≥]) ?")
_PLAIN = re.compile(r"[+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d+)?")
_MARK_OR_GROUP = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
# Each pattern's digits are grouped by the first text, which shows what the decimal mark is.
_GROUPED = [
    (re.compile(r"[+-]?[1-9]\d{0,2}(?:(?:\.\d{3})+,\d+|(?:\.\d{3}){2,})"), ".", COMMA),
    (re.compile(r"[+-]?[1-9]\d{0,2}(?:(?:,\d{2,3})*,\d{3}\.\d+|(?:,\d{2,3})+,\d{3})"), ",", POINT),
    (re.compile(r"[+-]?[1-9]\d{0,2}(?:[ '’]\d{3})+,\d+"), " '’", COMMA),
    (re.compile(r"[+-]?[1-9]\d{0,2}(?:[ '’]\d{3})+\.\d+"), " '’", POINT),
    (re.compile(r"[+-]?[1-9]\d{0,2}(?:[ '’]\d{3})+"), " '’", WHOLE),
]
_LONGEST_NUMBER = 400  # Characters: the largest float written out in full. It also bounds the patterns' work.
_POWER = re.compile("[²³¹⁰⁴-⁹]")  # Unicode's normal form would turn 10³ into 103.


class Parsed(NamedTuple):
    """One cell as a number. A lone mark is taken as the decimal mark, and `shape` says if that is in doubt."""

    value: float
    shape: int
    censored: bool = False  # It has a limit's sign, as in `>90`.


_NO_NUMBER = Parsed(math.nan, OTHER)


def parse_number(cell: str) -> Parsed:
    """Read one cell as a number, however it is written. The value is NaN if it is missing or no number."""
    text = plain(cell).strip('"').replace("−", "-")
    if text in MISSING:
        return Parsed(math.nan, BLANK)
    if len(text) > _LONGEST_NUMBER or _POWER.search(cell):
        return _NO_NUMBER
    if text in ("true", "false"):
        return Parsed(float(spelling(text)), WHOLE)
    if cell.startswith('="'):
        text = text.removeprefix('="')
    text, n_signs = _LIMIT_SIGN.subn("", text)
    censored = n_signs > 0

    if _PLAIN.fullmatch(text):
        return Parsed(float(text.replace(",", ".")), _shape_of_plain(text), censored)
    for pattern, separators, shape in _GROUPED:
        if pattern.fullmatch(text):
            ungrouped = "".join(letter for letter in text if letter not in separators)
            return Parsed(float(ungrouped.replace(",", ".")), shape, censored)
    return _NO_NUMBER


def _shape_of_plain(text: str) -> int:
    """The shape of a number that has at most one mark."""
    if _MARK_OR_GROUP.fullmatch(text):
        return POINT_OR_GROUP if "." in text else COMMA_OR_GROUP
    if re.search(r"\.\d", text):
        return POINT
    return COMMA if re.search(r",\d", text) else WHOLE
