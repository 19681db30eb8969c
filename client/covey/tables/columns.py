"""How names and cells are spelled, and how a column is found by its name."""

import re
from collections.abc import Sequence

from covey_core.columns.names import plain

_SPREADSHEET_ERRORS = (
    "#n/a #null! #div/0! #value! #ref! #name? #num! #spill! #calc! #field! #blocked! #connect! #busy! #unknown! "
    "#getting_data #error! #python! #nv #wert! #bezug! #zahl! #valeur! #nom? #nombre! #n/d #n/b"
)
_USUAL_GAPS = "? . - -- – — na n/a n.a. <na> nan nat null missing \\n none unknown"
MISSING = frozenset(["", *_USUAL_GAPS.split(), *_SPREADSHEET_ERRORS.split()])

_SHOWN_LETTERS = 60  # Of a name in a message. A wrong header could hold a whole paragraph.
_TRUTHS = {"true": "1", "false": "0"}
_FORCED_TEXT = re.compile(r'="(.*)"')  # How an export stops a spreadsheet from dropping leading zeros.
_DECIMAL = re.compile(r"(-?(?:0|[1-9]\d*))[.,](\d+)")
# Programs write the code 1 as 1.0 or 1.00. But from three digits on, 250.00 is a diagnosis of its own.
_WHOLE = re.compile(r"(-?(?:0|[1-9]\d*))[.,]0|(-?[1-9]?\d)[.,]0+")


def spelling(text: str) -> str:
    """The form in which two spellings of one code agree: `1`, `1.0` and `true`, but not `0389` and `389`."""
    text = plain(text)
    if forced := _FORCED_TEXT.fullmatch(text):
        text = forced[1]
    if whole := _WHOLE.fullmatch(text):
        return whole[1] or whole[2]
    if decimal := _DECIMAL.fullmatch(text):
        return f"{decimal[1]}.{decimal[2]}"
    return _TRUTHS.get(text, text)


class ColumnFinder:
    """An index of a header. Letter case and stray spaces matter only where they tell two columns apart."""

    def __init__(self, header: Sequence[str]) -> None:
        self._header = header
        self._alike: dict[str, list[int]] = {}
        for position, title in enumerate(header):
            self._alike.setdefault(plain(title), []).append(position)

    def matches(self, name: str) -> list[int]:
        """The positions of the columns that `name` could mean."""
        alike = self._alike.get(plain(name), [])
        return [position for position in alike if self._header[position] == name] or alike


def listed(names: Sequence[str], most: int = 10) -> str:
    """Names for a message. They are quoted, since a file's own text could hold control characters."""
    shown = ", ".join(repr(name[:_SHOWN_LETTERS]) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"
