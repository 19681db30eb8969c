"""Read a column as a study's numbers."""

import math
from dataclasses import dataclass

import numpy as np

from covey_core.base.arrays import Array, Floats
from covey_core.columns.encoding import FORWARD
from covey_core.columns.features import Feature

from .cells import Cell, Column, Numbers
from .dataset import ColumnMap
from .form import Form
from .scanning import COMMA_OR_GROUP, OTHER, POINT_OR_GROUP


@dataclass(frozen=True)
class Converted:
    """A column in a study's terms. Each array has an entry per row."""

    values: Floats
    unreadable: Array  # The cell held something, but nothing that the study knows.
    outside: Array  # It was moved into the declared range.
    censored: Array  # It was a limit, such as `>90`.


def by_decimal_mark(numbers: Numbers, form: Form) -> tuple[Floats, Array]:
    """A fresh copy of the values under the form's decimal mark, and which cells are unreadable."""
    grouped = numbers.shapes == (COMMA_OR_GROUP if form.decimal == "." else POINT_OR_GROUP)
    values = numbers.values.copy()
    unreadable = numbers.shapes == OTHER
    if form.thousands:
        values[grouped] = np.rint(1000 * values[grouped])  # `1,250` was scanned as 1.25.
    else:
        values[grouped] = np.nan
        unreadable |= grouped
    return values, unreadable


class NumberReader:
    """Reads a study's numeric column: missing codes, then the site's units, then the range, then the transform."""

    def __init__(self, feature: Feature, own: ColumnMap, form: Form) -> None:
        self._feature = feature
        self._own = own
        self._form = form
        codes = [Cell.of(str(code)) for code in [*feature.missing, *own.missing]]
        self._missing_numbers = {code.number for code in codes if not math.isnan(code.number)}
        self._missing_texts = {code.spelling for code in codes}

    def read(self, column: Column) -> Converted:
        """A batch's column as the study's numbers."""
        numbers = column.numbers
        values, unreadable = by_decimal_mark(numbers, self._form)
        censored = np.zeros(len(values), bool)
        censored[numbers.censored_rows] = True

        coded = self._coded_as_missing(numbers, values, censored)
        values[coded] = np.nan
        unreadable &= ~coded

        outside = np.zeros(len(values), bool)
        with np.errstate(all="ignore"):
            if self._own.factor != 1 or self._own.offset != 0:
                values = values * self._own.factor + self._own.offset
            unreadable |= np.isinf(values)
            if self._feature.range:
                low, high = self._feature.range
                outside = ((values < low) | (values > high)) & ~unreadable
                values = values.clip(low, high)
            if self._feature.transform:
                transformed = FORWARD[self._feature.transform](values)
                unreadable |= ~np.isnan(values) & ~np.isfinite(transformed)
                values = transformed
        values[unreadable] = np.nan
        return Converted(values, unreadable, outside, censored & ~coded & ~unreadable)

    def _coded_as_missing(self, numbers: Numbers, values: Floats, censored: Array) -> Array:
        """Per row, whether the cell is one of the study's or the site's codes for a missing value."""
        coded = np.zeros(len(values), bool)
        for code in self._missing_numbers:
            coded |= values == code
        coded &= ~censored  # `<0` is a result even where 0 means missing.
        coded_texts = np.array([text in self._missing_texts for text in numbers.other_spellings], bool)
        coded[numbers.other_rows] |= coded_texts[numbers.other_codes]
        return coded
