"""Find columns by name. Every kind of source hands over its rows as `Cells`, a batch at a time."""

import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from covey_core.errors import DataError
from covey_core.kernels.arrays import Array

MAX_TITLE_ROWS = 50
BATCH_VALUES = 1 << 22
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
    names = wanted.names or [title.strip() for title in header if title.strip()]
    if missing := [name for name in names if plain(name) not in alike]:
        hint = "; if it has no header row, name its columns in the data set's `header`" * (len(missing) == len(names))
        raise DataError(f"{source} has no column {', '.join(map(repr, missing[:10]))}{hint}", missing)
    found = {}
    for name in names:
        matches = [i for i in alike[plain(name)] if header[i] == name] or alike[plain(name)]
        if len(matches) > 1 and wanted.names:
            raise DataError(f"{source} has {len(matches)} columns called {name!r}")
        found[name] = matches[0]
    return found


def header_score(row: Iterable[str], wanted: Wanted) -> int:
    """How much a row looks like the header: the wanted names in it or, failing any, its distinct words."""
    titles = set(map(plain, row))
    if wanted.names:
        return len(titles.intersection(map(plain, wanted.names)))
    return sum(any(map(str.isalpha, title)) for title in titles)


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
