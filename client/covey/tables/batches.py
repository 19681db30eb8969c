"""Turn a batch of a site's cells into a study's rows, and keep count of what was odd about them."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import polars as pl

from covey_core.errors import DataError
from covey_core.features import Condition, Feature
from covey_core.kernels.arrays import Array, Floats
from covey_core.study import Study

from .cells import Converted, to_levels, to_numbers
from .columns import MISSING, Cells, Wanted
from .dataset import Dataset
from .decimals import DecimalMarks

MAX_EXAMPLES = 3
_NOT_RECORDED = MISSING - {"none", "unknown"}  # In a condition, these two are answers.
Oddity = Literal["unreadable", "outside"]


@dataclass
class Odd:
    count: int = 0
    examples: list[str] = field(default_factory=list)  # They quote cells, so they stay at the site, and out of logs.


@dataclass
class Tally:
    """All that the site's agent needs to know about a batch, apart from its values."""

    usable: Array  # Per row: it is in the cohort, and has enough values.
    n_selected: int
    missing: dict[str, int]
    odd: dict[tuple[str, Oddity], Odd]
    odd_rows: dict[str, Array]  # Per column with any odd cell: which rows, as packed bits.
    marks: DecimalMarks
    people: pl.Series | None
    ids: pl.Series | None
    matched: set[tuple[str, str]] = field(default_factory=set)  # The columns and levels of the cohort that were seen.


class Converter:
    def __init__(self, source: str, study: Study, dataset: Dataset) -> None:
        self._source, self._study, self._dataset = source, study, dataset
        self._maps = {
            name: dataset.map_of(name).replace(missing=[*dataset.map_of(name).missing, *dataset.missing])
            if dataset.missing
            else dataset.map_of(name)
            for name in study.column_names
        }
        self.own_names = {name: own.source or name for name, own in self._maps.items() if not own.absent}
        if not self.own_names.keys() & study.features:
            raise DataError(f"{source} records none of the study's features", list(study.features))
        features, cohort = study.all_features, study.cohort
        numeric = [name for name in features if not features[name].levels] + [n for n in cohort if cohort[n].numeric]
        textual = [name for name in features if features[name].levels] + [n for n in cohort if not cohort[n].numeric]
        self._numeric = [self.own_names[name] for name in numeric if name in self.own_names]
        texts = [*map(self.own_names.get, textual), dataset.person, dataset.id]
        names = dict.fromkeys(name for name in [*self.own_names.values(), *texts] if name)
        self.wanted = Wanted(list(names), set(self._numeric) - set(texts))

    def convert(self, cells: Cells) -> tuple[Floats, Tally]:
        """The values are (rows, columns), as `Table` takes them. A row that is not usable has none."""
        study, dataset, n_rows = self._study, self._dataset, len(cells.places)
        people, ids = (cells.columns[name].cast(pl.String) if name else None for name in (dataset.person, dataset.id))
        tally = Tally(np.ones(n_rows, bool), 0, {}, {}, {}, DecimalMarks(), people, ids)
        if dataset.decimal is None:
            tally.marks.observe(cells, self._numeric)
        columns = [self._convert(cells, name, feature, tally) for name, feature in study.all_features.items()]
        for name, condition in study.cohort.items():
            tally.usable &= self._meets(cells, name, condition, tally)
        tally.n_selected = int(tally.usable.sum())

        n_missing = np.zeros(n_rows, np.int16)
        for name, column in zip(study.all_features, columns, strict=True):
            missing = np.isnan(column)
            tally.missing[name] = int(np.count_nonzero(missing))
            if tally.missing[name] and name in study.features:
                n_missing += missing
        tally.usable &= n_missing < (1 if study.missing_values == "drop" else len(study.features))
        values = pl.DataFrame({str(n): column for n, column in enumerate(columns)}).to_numpy(order="c", writable=True)
        values[~tally.usable] = np.nan
        return values, tally

    def _column(self, cells: Cells, name: str) -> pl.Series:
        if name not in self.own_names:
            return pl.repeat(None, len(cells.places), dtype=pl.Float64, eager=True)
        column = cells.columns[self.own_names[name]]
        if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Object, pl.Duration):
            raise DataError(f"{self._source}: column {name!r} holds {column.dtype} values, not numbers or text")
        return column

    def _read(self, cells: Cells, name: str, feature: Feature) -> Converted:
        column, own = self._column(cells, name), self._maps[name]
        if feature.levels:
            return to_levels(column, feature, own, cells.labels.get(self.own_names.get(name, ""), {}))
        return to_numbers(column, feature, own, self._dataset.decimal)

    def _convert(self, cells: Cells, name: str, feature: Feature, tally: Tally) -> Floats:
        converted = self._read(cells, name, feature)
        masks: dict[Oddity, Array | None] = {"unreadable": converted.unreadable, "outside": converted.outside}
        for oddity, mask in masks.items():
            if mask is not None and len(rows := np.flatnonzero(mask)):
                odd = self._column(cells, name).gather(rows).cast(pl.String)
                first = odd.arg_unique()[:MAX_EXAMPLES].to_list()
                tally.odd[name, oddity] = Odd(len(rows), [f"{odd[i][:40]!r} in {cells.place(rows[i])}" for i in first])
                tally.odd_rows[name] = np.packbits(mask) | tally.odd_rows.get(name, 0)
        return converted.values

    def _meets(self, cells: Cells, name: str, condition: Condition, tally: Tally) -> Array:
        codes = self._study.all_features.get(name, Feature()).missing
        if condition.numeric:
            seen = name in self._study.all_features  # Then its odd cells have been counted.
            feature = Feature(missing=codes)
            values = self._read(cells, name, feature).values if seen else self._convert(cells, name, feature, tally)
            low, high = (
                bound if bound is not None else far
                for bound, far in ((condition.min, -np.inf), (condition.max, np.inf))
            )
            within: Array = (values >= low) & (values <= high)
            return within
        listed, own = condition.levels or condition.not_levels or [], self._maps[name]
        labels, listing = (
            cells.labels.get(self.own_names.get(name, ""), {}),
            Feature.model_construct(levels=listed, missing=codes),
        )
        read = to_levels(self._column(cells, name), listing, own, labels, _NOT_RECORDED)
        tally.matched |= {(name, listed[int(number)]) for number in np.unique(read.values[~np.isnan(read.values)])}
        unlisted: Array = read.unreadable
        if condition.present is not None:
            return unlisted if condition.present else ~unlisted
        return ~np.isnan(read.values) if condition.levels else unlisted
