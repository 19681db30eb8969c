"""Whose row each is, and which of a person's rows count."""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl

from covey_core.base.arrays import Array
from covey_core.base.errors import DataError

from .cells import Cell, Column
from .columns import MISSING
from .dataset import Dataset


@dataclass(frozen=True)
class People:
    """Each array has an entry per row of the whole table."""

    numbers: Array  # The row's person, from 1; 0 for a row that has none.
    counted: Array  # It is usable, and among its person's first usable rows.
    checked: Array  # It is among its person's first rows, usable or not.


def people_in(column: Column, dataset: Dataset) -> pl.Series:
    """Each row's person as text, which is empty where the cell is missing."""
    declared = [*dataset.missing, *dataset.map_of(dataset.person or "").missing]
    codes = [Cell.of(str(code)) for code in declared]
    texts = [*MISSING, *(code.spelling for code in codes)]
    numbers = pl.Series([code.number for code in codes if math.isfinite(code.number)], dtype=pl.Float64)

    person = pl.col("person").str.strip_chars().str.replace(r"^(-?\d+)\.0$", "${1}")
    missing = person.str.to_lowercase().is_in(texts) | person.cast(pl.Float64, strict=False).is_in(numbers.implode())
    return column.text.to_frame("person").select(person=pl.when(missing).then(pl.lit("")).otherwise(person)).to_series()


def no_person_error(dataset: Dataset) -> DataError:
    """The error for a table in which no row has a person."""
    return DataError(
        f"{dataset.source_name}: no row has a person, since every cell of column {dataset.person!r} is empty or a "
        "missing code; name another column as `person`"
    )


def cap_rows(people: pl.Series, usable: Array, cap: int) -> People:
    """A person's first `cap` usable rows count, which no other person's rows can change."""
    # A row without a person goes first, so that the empty text is always there and always has the number 0.
    frame = pl.DataFrame({"person": pl.concat([pl.Series("person", [""]), people]), "usable": np.append(False, usable)})
    named = pl.col("person") != ""
    is_usable = pl.col("usable")
    result = frame.select(
        numbers=pl.col("person").rank("dense") - 1,
        counted=named & is_usable & (is_usable.cum_sum().over("person") <= cap),
        checked=named & (is_usable.cum_count().over("person") <= cap),
    )
    return People(*(column.to_numpy()[1:] for column in result))


def furthest_rows(people: People, stages: Array, cap: int) -> Array:
    """Which rows count in a cohort's flow: each person's `cap` rows with the highest stages, earlier ones first.

    So the flow ends on the very rows that `cap_rows` gives a study of the same cohort.
    """
    frame = pl.DataFrame({"person": people.numbers, "stage": stages.astype(np.int16)})
    rank = (-pl.col("stage")).rank("ordinal").over("person")
    return frame.select((pl.col("person") > 0) & (rank <= cap)).to_series().to_numpy()
