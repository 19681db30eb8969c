"""Read a table for a study, and say what was odd about it. What is said here stays at the site."""

import warnings
from dataclasses import dataclass

import numpy as np
import polars as pl

from covey_core.errors import DataError
from covey_core.kernels.arrays import Array, Floats
from covey_core.study import MAX_ROWS, Feature, Study

from .cells import Converted, refuse_ambiguous_numbers, to_levels, to_numbers
from .sources import Source, fetch


class DataWarning(UserWarning):
    """Some cells were read as missing, or moved into the declared range."""


@dataclass(frozen=True)
class Reading:
    source: str
    values: Floats  # (rows, features), as `Table` takes them.
    counted: Array  # Per row: whether it has a value, and is within its person's cap.
    missing: dict[str, int]
    remarks: list[str]
    misreadings: list[str]  # Remarks about most of a column: the study does not describe this table.


def read(source: Source, study: Study, person: str | None = None) -> Reading:
    names = list(study.features)
    try:
        cells = fetch(source, names if person is None else [*names, person])
    except DataError as error:  # Only the study's own column names may leave the site.
        raise DataError(str(error), [name for name in error.missing_columns if name in study.features]) from None
    n_rows = len(cells.columns[0])
    if not 0 < n_rows <= MAX_ROWS:
        raise DataError(f"{cells.source} has {f'more than {MAX_ROWS:,}' if n_rows else 'no'} rows")
    columns = dict(zip(names, cells.columns, strict=False))
    numeric = {name: column for name, column in columns.items() if not study.features[name].levels}
    refuse_ambiguous_numbers(cells.source, numeric, cells.semicolons)

    by_column = np.empty((len(names), n_rows))
    missing, remarks, misreadings = {}, list[str](), list[str]()
    for values, (name, feature) in zip(by_column, study.features.items(), strict=True):
        column = columns[name]
        if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Object, pl.Duration):
            raise DataError(f"{cells.source}: column {name!r} holds {column.dtype} values, not numbers or text")
        converted = to_levels(column, feature) if feature.levels else to_numbers(column, feature)
        values[:] = converted.values
        missing[name] = int(np.isnan(values).sum())
        if n_unreadable := int(converted.unreadable.sum()):
            mostly = n_unreadable > n_rows - missing[name]
            (misreadings if mostly else remarks).append(_describe_unreadable(name, feature, column, converted))
        if converted.n_clipped:
            remarks.append(f"column {name!r} has {converted.n_clipped:,} value(s) outside its range, moved to its ends")
    counted: Array = ~np.asarray(np.isnan(by_column).all(axis=0))
    if not counted.all():
        remarks.append(f"{n_rows - counted.sum():,} row(s) have no value of any feature, and get cluster -1")
    if person is not None:
        counted = _within_cap(cells.source, cells.columns[-1], person, counted, study.privacy.rows_per_person)
    return Reading(cells.source, np.ascontiguousarray(by_column.T), counted, missing, remarks, misreadings)


def read_own(source: Source, study: Study, person: str | None = None) -> Reading:
    """For someone who holds the table: remarks are warnings, and a misreading is an error."""
    reading = read(source, study, person)
    if reading.misreadings:
        raise DataError(f"{reading.source}: {reading.misreadings[0]}")
    for remark in reading.remarks:
        warnings.warn(f"{reading.source}: {remark}", DataWarning, stacklevel=3)
    return reading


def _describe_unreadable(name: str, feature: Feature, column: pl.Series, converted: Converted) -> str:
    row = int(converted.unreadable.argmax())
    wanted = "among its levels" if feature.levels else f"numbers{' with a logarithm' if feature.transform else ''}"
    return (
        f"column {name!r} has {converted.unreadable.sum():,} cell(s) that are not {wanted}, such as "
        f"{str(column[row])[:40]!r} in data row {row + 1}; they count as missing"
    )


def _within_cap(source: str, people: pl.Series, name: str, filled: Array, cap: int) -> Array:
    """A person's first filled rows count, which no other person's rows can change."""
    people = people.cast(pl.String).str.strip_chars().fill_null("")
    if len(nameless := np.flatnonzero((people == "").to_numpy() & filled)):
        raise DataError(f"{source}: data row {nameless[0] + 1} has no value in person column {name!r}")
    within = pl.col("filled") & (pl.col("filled").cum_sum().over("person") <= cap)
    return pl.DataFrame({"person": people, "filled": filled}).select(within).to_series().to_numpy()
