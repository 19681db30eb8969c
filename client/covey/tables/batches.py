"""Turn a batch of a site's cells into a study's rows, and keep count of what was odd about them."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from covey_core.base.arrays import Array, Floats
from covey_core.base.errors import DataError
from covey_core.columns.conditions import Condition
from covey_core.columns.features import Feature
from covey_core.design.study import Study

from .cells import Cells, Column, column_of
from .columns import MISSING, ColumnFinder
from .dataset import ColumnMap, Dataset
from .form import Form
from .levels import LevelReader
from .matching import explain_problems, match_columns
from .numbers import Converted, NumberReader
from .people import people_in
from .remarks import Notes

_NOT_RECORDED = MISSING - {"none", "unknown"}  # In a condition, these two are answers.
_Reader = LevelReader | NumberReader


@dataclass
class Tally:
    """All that the site's agent needs to know about a batch, apart from its values."""

    usable: Array  # Per row: it is in the cohort, and has enough values.
    n_selected: int
    missing: dict[str, int]
    odd_rows: dict[str, Array]  # Per column: which rows are unreadable or out of range, as packed bits.
    stages: Array | None  # Per row, if the study counts the rows outside its cohort too.
    people: pl.Series | None
    ids: pl.Series | None
    notes: Notes | None  # For remarks, if they were asked for.


def reading_form(dataset: Dataset) -> Form:
    """The stored form. The operator's `decimal` settles what the other mark is, even if it was added later."""
    form = dataset.settled_form
    return form.replace(thousands=True) if dataset.decimal else form


def map_with_codes(dataset: Dataset, name: str) -> ColumnMap:
    """A column's map, with the whole data set's missing codes as well as its own."""
    own = dataset.map_of(name)
    return own.model_copy(update={"missing": [*own.missing, *dataset.missing]})


class Converter:
    """A study's view of a settled data set."""

    def __init__(self, dataset: Dataset, study: Study, *, explain: bool = True) -> None:
        match = match_columns(dataset, study)
        if match.problems:
            raise DataError(explain_problems(dataset, match), list(match.problems))
        self._dataset = dataset
        self._study = study
        self._explain = explain
        self._positions = match.positions
        self.form = reading_form(dataset)
        finder = ColumnFinder(self.form.columns)
        self._person_at = finder.matches(dataset.person)[0] if dataset.person else None
        self._id_at = finder.matches(dataset.id)[0] if dataset.id else None
        self._features = {name: self._feature_reader(name, feature) for name, feature in study.all_features.items()}
        self._conditions = {name: self._condition_reader(name, condition) for name, condition in study.cohort.items()}
        readers = [*self._features.items(), *self._conditions.items()]
        numeric = {name for name, reader in readers if isinstance(reader, NumberReader)}
        self._numeric_at = [position for name, position in match.positions.items() if name in numeric]

    def _feature_reader(self, name: str, feature: Feature) -> _Reader:
        if feature.levels:
            return LevelReader(feature.levels, feature.missing, map_with_codes(self._dataset, name))
        return NumberReader(feature, map_with_codes(self._dataset, name), self.form)

    def _condition_reader(self, name: str, condition: Condition) -> _Reader:
        """A condition sees the cell before any range or transform, but with the feature's missing codes."""
        missing = self._study.all_features.get(name, Feature()).missing
        if condition.numeric:
            return NumberReader(Feature(missing=missing), map_with_codes(self._dataset, name), self.form)
        levels = condition.levels or condition.not_levels or []
        return LevelReader(levels, missing, map_with_codes(self._dataset, name), _NOT_RECORDED)

    def convert(self, cells: Cells) -> tuple[Floats, Tally]:
        """The values are (rows, columns), as `Table` takes them. A row that cannot count has none."""
        study = self._study
        n_rows = len(cells.places)
        tally = Tally(
            usable=np.ones(n_rows, bool),
            n_selected=0,
            missing={},
            odd_rows={},
            stages=None,
            people=None if self._person_at is None else people_in(cells.columns[self._person_at], self._dataset),
            ids=None if self._id_at is None else cells.columns[self._id_at].text,
            notes=Notes() if self._explain else None,
        )

        cells.parse_numbers(self._numeric_at)
        columns = []
        n_missing = np.zeros(n_rows, np.int16)
        for name, reader in self._features.items():
            converted = self._read(cells, name, reader, tally)
            self._count_odd(cells, name, converted, tally)
            missing = np.isnan(converted.values)
            tally.missing[name] = int(np.count_nonzero(missing))
            if name in study.features:
                n_missing += missing
            if tally.notes is not None:
                tally.notes.observe_feature(name, study.all_features[name], self._column(cells, name), missing)
            columns.append(converted.values)

        in_cohort = np.ones(n_rows, bool)
        stages = np.zeros(n_rows, np.uint8)
        for name, condition in study.cohort.items():
            in_cohort &= self._meets(cells, name, condition, tally)
            stages += in_cohort
        tally.n_selected = int(np.count_nonzero(in_cohort))
        tally.usable = in_cohort & self._has_enough_values(n_missing)

        if not study.counts_excluded_rows:
            return _as_rows(columns, tally.usable), tally
        tally.stages = stages + tally.usable
        values = _as_rows([*columns, np.zeros(n_rows)], in_cohort)
        values[:, -1] = tally.stages
        return values, tally

    def _has_enough_values(self, n_missing: Array) -> Array:
        """Per row, whether it can be clustered, given the number of features that it lacks."""
        if self._study.missing_values == "drop" or not self._study.features:
            return n_missing < 1
        return n_missing < len(self._study.features)

    def _column(self, cells: Cells, name: str) -> Column:
        if name in self._positions:
            return cells.columns[self._positions[name]]
        return column_of(pl.repeat(None, len(cells.places), dtype=pl.Float64, eager=True))

    def _read(self, cells: Cells, name: str, reader: _Reader, tally: Tally) -> Converted:
        column = self._column(cells, name)
        if tally.notes is not None and isinstance(reader, LevelReader) and reader.is_ambiguous(column):
            tally.notes.ambiguous.add(name)
        return reader.read(column)

    def _count_odd(self, cells: Cells, name: str, converted: Converted, tally: Tally) -> None:
        tally.odd_rows[name] = np.packbits(converted.unreadable | converted.outside)
        if tally.notes is not None:
            tally.notes.observe_oddities(name, cells, self._column(cells, name), converted)

    def _meets(self, cells: Cells, name: str, condition: Condition, tally: Tally) -> Array:
        converted = self._read(cells, name, self._conditions[name], tally)
        values = converted.values
        if condition.numeric:
            if name not in self._features:  # Otherwise its odd cells have been counted.
                self._count_odd(cells, name, converted, tally)
            low = -np.inf if condition.min is None else condition.min
            high = np.inf if condition.max is None else condition.max
            within: Array = (values >= low) & (values <= high)
            return within

        is_listed = ~np.isnan(values)
        is_other = converted.unreadable
        if tally.notes is not None:
            tally.notes.matched |= {(name, int(number)) for number in np.unique(values[is_listed])}
        if condition.present is not None:
            return is_other if condition.present else ~is_other
        return is_listed if condition.levels else is_other


def _as_rows(columns: list[Array], kept: Array) -> Floats:
    """The columns as (rows, columns), with NaN in the rows that are not `kept`."""
    # polars turns columns into rows several times faster than numpy does.
    frame = pl.DataFrame({str(number): column for number, column in enumerate(columns)})
    values = frame.to_numpy(order="c", writable=True)
    values[~kept] = np.nan
    return values
