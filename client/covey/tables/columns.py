"""Find columns by name. Every kind of source hands over its rows as `Cells`, a batch at a time."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import takewhile

import polars as pl

from covey_core.errors import DataError
from covey_core.kernels.arrays import Array

MAX_TITLE_ROWS = 50
BATCH_VALUES = 1 << 22
MISSING = frozenset(
    [
        "",
        "?",
        ".",
        "-",
        "--",
        "–",
        "—",
        "na",
        "n/a",
        "n.a.",
        "<na>",
        "nan",
        "nat",
        "null",
        "missing",
        "\\n",
        "#n/a",
        "#null!",
        "#div/0!",
        "#value!",
        "none",
        "unknown",
    ]
)
_TOTALS = ("total", "totals", "grand total", "sum", "mean", "average")


@dataclass(frozen=True)
class Wanted:
    """The columns to fetch, in the site's own names; all of them if there are no names."""

    names: Sequence[str] = ()
    numeric: Collection[str] = ()  # These may come as numbers, and no other column's text may change.


@dataclass(frozen=True)
class Cells:
    columns: dict[str, pl.Series]
    places: Array | range  # Per row, its number as the operator would look it up.
    unit: str = "row"
    semicolons: bool = False  # Spreadsheets separate by semicolon where the comma is the decimal mark.
    labels: Mapping[str, Mapping[object, str]] = field(default_factory=dict)  # Per column: its codes' meanings.

    def place(self, row: int) -> str:
        return f"{self.unit} {self.places[row]}"


def plain(text: str) -> str:
    """Without differences of letter case, spacing or Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", text).split()).casefold()


def positions(source: object, header: Sequence[str], wanted: Wanted) -> dict[str, int]:
    """Letter case and stray spaces matter only where they tell two columns apart."""
    alike: dict[str, list[int]] = {}
    for position, title in enumerate(header):
        alike.setdefault(plain(title), []).append(position)
    if not (names := wanted.names or [title.strip() for title in header if title.strip()]):
        raise DataError(f"{source} seems to have no header row; name its columns in the data set's `header`")
    if missing := [name for name in names if plain(name) not in alike]:
        hint = "; if it has no header row, set the data set's `header`, and if that row was missed, `header_row`" * (
            len(missing) == len(names)
        )
        raise DataError(f"{source} has no column {', '.join(map(repr, missing[:10]))}{hint}", missing)
    found = {}
    for name in names:
        matches = [i for i in alike[plain(name)] if header[i] == name] or alike[plain(name)]
        if len(matches) > 1 and wanted.names:
            raise DataError(f"{source} has {len(matches)} columns called {name!r}")
        found[name] = matches[0]
    return found


def header_score(row: Iterable[str], names: Iterable[str]) -> int:
    return len(set(map(plain, row)).intersection(map(plain, names)))


def find_header(rows: Sequence[Sequence[str]], wanted: Wanted, pinned: int | None) -> int | None:
    """The row with most of the wanted names, among those that come before the data. None if there is none.

    The names are the analyst's. If they could make a patient's row the header, a refusal would confirm guesses.
    """
    candidates = _rows_before_data(rows) if pinned is None else range(len(rows))[pinned : pinned + 1]
    if not wanted.names:
        return max(candidates, key=lambda number: sum(map(bool, rows[number])), default=None)
    return max(candidates, key=lambda number: header_score(rows[number], wanted.names), default=None)


def _is_word(cell: str) -> bool:
    return any(map(str.isalpha, cell)) and plain(cell) not in MISSING and not re.fullmatch(r"[\s\d.,+eE-]*\d\s*", cell)


def _rows_before_data(rows: Sequence[Sequence[str]]) -> range:
    """Up to the first full row, and on while rows have only words and a column of numbers is still to come."""
    filled = [[cell for cell in row if cell.strip()] for row in rows]
    widest = max(map(len, filled), default=0)
    full = [n for n, cells in enumerate(filled) if len(cells) >= max(min(widest - 1, 0.8 * widest), min(widest, 2), 1)]
    if not full or 2 * sum(map(_is_word, filled[full[0]])) < len(filled[full[0]]):
        return range(full[0] if full else 0)
    wordy = list(takewhile(lambda n: len(filled[n]) == widest and all(map(_is_word, filled[n])), full[1:]))
    later = [rows[n] for n in full[1 + len(wordy) :]]
    numbers = any(
        all(re.fullmatch(r"\s*[+-]?[\d.,]+\s*", cell) or plain(cell) in MISSING for cell in column)
        and any(map(str.strip, column))
        for column in zip(*later, strict=False)
    )
    return range((wordy[-1] if wordy and numbers else full[0]) + 1)


def without_blank_rows(frame: pl.DataFrame, places: Array) -> tuple[pl.DataFrame, Array]:
    blank = [
        pl.col(name).str.strip_chars().fill_null("") == "" if kind == pl.String else pl.col(name).is_null()
        for name, kind in frame.schema.items()
    ]
    if not frame.select(blank[0].any()).item():
        return frame, places
    kept = frame.select(~pl.all_horizontal(blank)).to_series()
    return frame.filter(kept), places[kept.to_numpy()]


def refuse_totals_row(source: object, last_row: Iterable[object]) -> None:
    first = next((cell for cell in last_row if cell not in (None, "")), "")
    if plain(str(first)).rstrip(":") in _TOTALS:
        raise DataError(f"{source} ends with a row of totals; remove that row")
