"""Convert cells by the study's types. Each cell's value depends on that cell alone; a bad one is missing."""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl

from covey_core.errors import DataError
from covey_core.kernels.arrays import Array, Floats
from covey_core.layout import FORWARD
from covey_core.study import Feature

from .sources import plain

_MISSING = ("", "?", ".", "-", "--", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "none", "missing", "\\n")
_TRUTHS = {"true": 1.0, "false": 0.0}

_GROUPED_WITH_POINTS = r"^[+-]?[1-9]\d{0,2}(\.\d{3})+,\d+$|^[+-]?[1-9]\d{0,2}(\.\d{3}){2,}$"
_GROUPED_WITH_COMMAS = r"^[+-]?[1-9]\d{0,2}(,\d{3})+\.\d+$|^[+-]?[1-9]\d{0,2}(,\d{3}){2,}$"
_GROUPED_WITH_SPACES = r"^[+-]?[1-9]\d{0,2}([ '’]\d{3})+([.,]\d+)?$"


@dataclass(frozen=True)
class Converted:
    values: Floats
    unreadable: Array  # Per row: the cell held something, but nothing that the study knows.
    n_clipped: int = 0


def _canonical(cell: object) -> str | float:
    """Spellings of one value agree here: `1`, `1.0` and `true`, or `Yes` and ` yes`."""
    text = plain(str(cell))
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        return _TRUTHS.get(text, text)
    return number if math.isfinite(number) else text


def to_levels(column: pl.Series, feature: Feature) -> Converted:
    levels = feature.levels or []
    exact = {level: float(number) for number, level in enumerate(levels)}
    spellings = [_canonical(level) for level in levels]
    alike = {spelling: float(n) for n, spelling in enumerate(spellings) if spellings.count(spelling) == 1}
    gaps = {_canonical(code) for code in feature.missing}

    def number_of(cell: str) -> float:
        spelling = _canonical(cell)
        if spelling in gaps:
            return math.nan
        return exact.get(cell.strip(), alike.get(spelling, math.nan if spelling in _MISSING else math.inf))

    text = column.cast(pl.String).fill_null("")
    cells = text.unique()
    values = text.replace_strict(cells, [number_of(cell) for cell in cells], return_dtype=pl.Float64).to_numpy()
    return Converted(np.where(np.isinf(values), np.nan, values), np.isinf(values))


def to_numbers(column: pl.Series, feature: Feature) -> Converted:
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        values, unreadable = column.cast(pl.Float64).to_numpy(writable=True), np.zeros(len(column), bool)
    else:
        values, unreadable = _parse(column.cast(pl.String), feature)
    codes = [code for code in map(_canonical, feature.missing) if isinstance(code, float)]
    if column.dtype == pl.Float32:
        codes = pl.Series(codes, dtype=pl.Float32).to_list()
    values[np.isin(values, codes)] = np.nan
    unreadable |= np.isinf(values)
    values[unreadable] = np.nan
    n_clipped = 0
    if feature.range:
        n_clipped = int(((values < feature.range[0]) | (values > feature.range[1])).sum())
        values = values.clip(*feature.range)
    if feature.transform:
        with np.errstate(divide="ignore", invalid="ignore"):
            transformed = FORWARD[feature.transform](values)
        unreadable |= ~np.isnan(values) & ~np.isfinite(transformed)
        values = np.where(unreadable, np.nan, transformed)
    return Converted(values, unreadable, n_clipped)


def _parse(text: pl.Series, feature: Feature) -> tuple[Floats, Array]:
    numbers = text.cast(pl.Float64, strict=False)
    values, unreadable = numbers.to_numpy(writable=True), np.zeros(len(text), bool)
    odd = (numbers.is_null() & text.is_not_null()).arg_true()
    if len(odd):
        cell = pl.col("cell")
        ungrouped = (
            pl.when(cell.str.contains(_GROUPED_WITH_POINTS))
            .then(cell.str.replace_all(".", "", literal=True))
            .when(cell.str.contains(_GROUPED_WITH_COMMAS))
            .then(cell.str.replace_all(",", "", literal=True))
            .when(cell.str.contains(_GROUPED_WITH_SPACES))
            .then(cell.str.replace_all("[ '’]", ""))
            .otherwise(cell)
        )
        gaps = [*_MISSING, *(plain(code) for code in feature.missing if isinstance(code, str))]
        tidy = (
            text.gather(odd)
            .str.normalize("NFKC")
            .str.strip_chars()
            .str.strip_chars('"')
            .str.to_lowercase()
            .str.replace("−", "-")
        )
        number = ungrouped.replace({"true": "1", "false": "0"}).str.replace(",", ".").cast(pl.Float64, strict=False)
        parsed = tidy.to_frame("cell").select(number=number, bad=number.is_null() & ~cell.is_in(gaps))
        values[odd.to_numpy()], unreadable[odd.to_numpy()] = (parsed["number"].to_numpy(), parsed["bad"].to_numpy())
    return values, unreadable


def refuse_ambiguous_numbers(source: str, columns: dict[str, pl.Series], semicolons: bool) -> None:
    """A lone mark is read as a decimal mark. In `1,234` or `1.234` the file must bear that out."""
    texts = {name: column for name, column in columns.items() if column.dtype == pl.String}
    if not semicolons and not any(text.str.contains(",", literal=True).any() for text in texts.values()):
        return
    proven, doubtful = set(), {}
    for name, text in texts.items():
        for mark in ".,":
            marked = text.str.contains(rf"^\s*[+-]?\d*[{mark}]\d+\s*$")
            unclear = text.str.contains(rf"^\s*[+-]?[1-9]\d{{0,2}}[{mark}]\d{{3}}\s*$")
            if (marked & ~unclear).any():
                proven.add(mark)
            if unclear.any():
                doubtful[mark] = name, unclear.arg_true()[0]
    for mark, (name, row) in doubtful.items():
        if (proven or {"," if semicolons else "."}) != {mark}:
            raise DataError(
                f"{source}: {texts[name][row]!r} in column {name!r}, data row {row + 1}, could have a decimal mark "
                "or a thousands separator; save the file with decimal points and no separators"
            )
