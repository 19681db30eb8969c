"""Convert cells by the study's types. Each cell's value depends on that cell alone; a bad one is missing."""

import math
from collections.abc import Mapping, Set
from dataclasses import dataclass

import numpy as np
import polars as pl

from covey_core.features import Feature
from covey_core.kernels.arrays import Array, Floats
from covey_core.layout import FORWARD

from .columns import MISSING, plain
from .dataset import ColumnMap
from .decimals import UNCLEAR

_USUAL_SPELLINGS = [*MISSING, *map(str.upper, MISSING)]
_TRUTHS = {"true": 1.0, "false": 0.0}

_GROUPED_WITH_POINTS = r"^[+-]?[1-9]\d{0,2}(\.\d{3})+,\d+$|^[+-]?[1-9]\d{0,2}(\.\d{3}){2,}$"
_GROUPED_WITH_COMMAS = r"^[+-]?[1-9]\d{0,2}(,\d{3})+\.\d+$|^[+-]?[1-9]\d{0,2}(,\d{3}){2,}$"
_GROUPED_WITH_SPACES = r"^[+-]?[1-9]\d{0,2}([ '’]\d{3})+([.,]\d+)?$"


@dataclass(frozen=True)
class Converted:
    """Each mask has an entry per row."""

    values: Floats
    unreadable: Array  # The cell held something, but nothing that the study knows.
    outside: Array | None = None  # It was moved into the declared range.


def _canonical(cell: object) -> str | float:
    """Spellings of one value agree here: `1`, `1.0` and `true`, or `Yes` and ` yes`."""
    text = plain(str(cell))
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        return _TRUTHS.get(text, text)
    return number if math.isfinite(number) else text


def to_levels(
    column: pl.Series, feature: Feature, own: ColumnMap, labels: Mapping[object, str], gaps: Set[str] = MISSING
) -> Converted:
    levels = feature.levels or []
    exact = {level: float(number) for number, level in enumerate(levels)}
    spellings = [_canonical(level) for level in levels]
    alike = {spelling: float(n) for n, spelling in enumerate(spellings) if spellings.count(spelling) == 1}
    study_gaps, own_gaps = (set(map(_canonical, codes)) for codes in (feature.missing, own.missing))
    renamed, labelled = ({_canonical(code): name for code, name in codes.items()} for codes in (own.levels, labels))

    def level_of(text: str) -> float | None:
        text = own.levels.get(text.strip(), renamed.get(_canonical(text), text))
        return math.nan if _canonical(text) in study_gaps else exact.get(text.strip(), alike.get(_canonical(text)))

    def number_of(cell: str) -> float:
        if (spelling := _canonical(cell)) in own_gaps or (spelling in study_gaps and spelling not in renamed):
            return math.nan
        # A label comes first: a code could by chance spell another label.
        known = (level_of(text) for text in (labelled.get(spelling), cell) if text is not None)
        return next((one for one in known if one is not None), math.nan if spelling in gaps else math.inf)

    text = column.cast(pl.String).fill_null("")
    cells = text.unique()
    values = text.replace_strict(cells, [number_of(cell) for cell in cells], return_dtype=pl.Float64).to_numpy()
    return Converted(np.where(np.isinf(values), np.nan, values), np.isinf(values))


def to_numbers(column: pl.Series, feature: Feature, own: ColumnMap, decimal: str | None) -> Converted:
    """Missing codes, then the site's units, then the range, then the transform."""
    codes = [_canonical(code) for code in [*feature.missing, *own.missing]]
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        values, unreadable = column.cast(pl.Float64).to_numpy(), np.zeros(len(column), bool)
    else:
        values, unreadable = _parse(column.cast(pl.String), [code for code in codes if isinstance(code, str)], decimal)
    if numbers := [code for code in codes if isinstance(code, float)]:
        numbers = pl.Series(numbers, dtype=pl.Float32).to_list() if column.dtype == pl.Float32 else numbers
        values = np.where(np.isin(values, numbers), np.nan, values)
    outside = None
    with np.errstate(all="ignore"):
        if (own.factor, own.offset) != (1, 0):
            values = values * own.factor + own.offset
        unreadable |= np.isinf(values)
        if feature.range:
            outside = ((values < feature.range[0]) | (values > feature.range[1])) & ~unreadable
            values = values.clip(*feature.range)
        if feature.transform:
            transformed = FORWARD[feature.transform](values)
            unreadable |= ~np.isnan(values) & ~np.isfinite(transformed)
            values = transformed
    return Converted(np.where(unreadable, np.nan, values) if unreadable.any() else values, unreadable, outside)


def _parse(text: pl.Series, missing_codes: list[str], decimal: str | None) -> tuple[Floats, Array]:
    if decimal:
        other = "." if decimal == "," else ","
        text = text.str.replace(other, "", literal=True).zip_with(text.str.contains(UNCLEAR.format(mark=other)), text)
    numbers = text.cast(pl.Float64, strict=False)
    if numbers.null_count() > text.null_count():
        numbers = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    values, unreadable = numbers.to_numpy(writable=True), np.zeros(len(text), bool)
    odd = (numbers.is_null() & text.is_not_null() & ~text.is_in(_USUAL_SPELLINGS)).arg_true()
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
        gaps = [*MISSING, *missing_codes]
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
