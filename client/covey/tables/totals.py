"""Refuse rows of totals, which spreadsheets and reports put among the patients.

A word alone is weak evidence: Sum is a surname, and Total a kind of hip replacement. A row is a summary if its word
cannot be a value of its column, or if its numbers are the sums or means of other rows.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from covey_core.base.arrays import Array, Floats
from covey_core.base.errors import DataError

from .cells import Cells
from .form import Form
from .numbers import by_decimal_mark
from .scanning import BLANK, OTHER

_TOTALS = (
    r"(?:grand |sub[- ]?)?totals?|overall|gesamt|gesamtergebnis|insgesamt|(?:gesamt|zwischen)?summe|totaal|totale"
    r"|totalt|razem|celkem|итого|всего|合计|合計"
)
_SUMS = r"sum|somme|suma|summa|soma|all"  # Also names or answers, so only their numbers can tell.
_MEANS = r"mean|average|avg|mittelwert|durchschnitt|moyenne|media|média|promedio|gemiddelde"
_STATISTICS = r"average|median|minimum|maximum|variance|count|std|st\.? ?dev|std\.? ?dev|standard deviation|mittelwert"
_SHORT_STATISTICS = r"sd|min|max"  # Also initials or names.
_LABEL = rf"(?i)^\W*(?:(?:{_TOTALS}|{_MEANS}|sum)\b.*|.*\b(?:{_TOTALS})|{_SUMS}|{_STATISTICS}|{_SHORT_STATISTICS})\W*$"
_NO_NAME = re.compile(rf"\W*(?:{_TOTALS}|{_STATISTICS})\W*", re.IGNORECASE)
_NO_NUMBER = re.compile(rf".*\b(?:{_TOTALS})\b.*|\W*(?:{_STATISTICS}|sd)\W*", re.IGNORECASE)
_MEAN = re.compile(rf"\W*(?:{_MEANS})\b", re.IGNORECASE)

_LABEL_COLUMNS = 3  # A summary's word is at the left, after at most a group's and a subgroup's name.
_WITNESS_COLUMNS = 8  # The columns of numbers that are added up. Each costs every read a pass.
_MAX_SUSPECTS = 1_000  # Beyond these, a word is evidently a category.
_UNLABELLED_ROWS = 10  # A last row without a word is a total only if it is the sum of at least these many rows.
_MAX_DECIMALS = 4  # A total that is shown with more is within `_TOLERANCE` of the exact one, unless it is small.
_TOLERANCE = 1e-6  # Relative. It covers a sum taken in another order, or in float32.
_LARGEST_TERM = 1e150  # No sum of smaller numbers can overflow.
_MATCHED_LETTERS = 200  # Of a label. It bounds the patterns' work.
# What a message shows.
_SHOWN_LETTERS = 40
_SHOWN_ROWS = 5


@dataclass(frozen=True)
class _Suspect:
    """A row with a summary's word."""

    label: str
    place: str
    values: Floats  # Per witness column.
    above: Floats  # (2, witness columns): the sum and the count of the ordinary rows above it.


def refusing_totals(source: str, form: Form, batches: Iterable[Cells]) -> Iterator[Cells]:
    """Pass the batches on, and after the last raise a `DataError` if they held a row of totals."""
    if form.kind not in ("text", "workbook"):
        yield from batches
        return
    check = _TotalsCheck(source, form)
    for cells in batches:
        check.add(cells)
        yield cells
    check.finish()


class _TotalsCheck:
    """Looks for summary rows, batch by batch. It adds up a few columns of numbers, which are called witnesses."""

    def __init__(self, source: str, form: Form) -> None:
        self._source = source
        self._form = form
        numeric = [position for position, kind in enumerate(form.types) if kind == "number"]
        half = _WITNESS_COLUMNS // 2
        self._witnesses = sorted({*numeric[:half], *numeric[-half:]})
        self._ordinary = np.zeros((2, len(self._witnesses)))  # The sums and the counts of the rows with no such word.
        self._suspects: list[_Suspect] = []
        self._certain: list[tuple[str, str]] = []  # The label and place of each row whose word cannot be a value.
        self._last: tuple[str, Floats] | None = None  # The last row's place and values, if it is ordinary.

    def add(self, cells: Cells) -> None:
        """Note the next batch's rows that have a summary's word, and add up its other rows."""
        n_rows = len(cells.places)
        cells.parse_numbers(self._witnesses)
        values = np.empty((len(self._witnesses), n_rows))
        for number, position in enumerate(self._witnesses):
            values[number], _ = by_decimal_mark(cells.columns[position].numbers, self._form)
        start = 0
        labelled_rows = sorted(self._labels(cells).items())
        room = _MAX_SUSPECTS - len(self._suspects)
        for row, label in labelled_rows[:room]:
            self._ordinary = self._ordinary + _sum_and_count(values[:, start:row])
            self._suspects.append(_Suspect(label, cells.place(row), values[:, row].copy(), self._ordinary))
            start = row + 1
        self._ordinary = self._ordinary + _sum_and_count(values[:, start:])
        self._last = (cells.place(n_rows - 1), values[:, -1].copy()) if start < n_rows else None

    def _labels(self, cells: Cells) -> dict[int, str]:
        """The rows with a summary's word. Those whose word cannot be a value are noted as certain."""
        labels: dict[int, str] = {}
        blank_so_far = np.ones(len(cells.places), bool)
        for column, kind in zip(cells.columns[:_LABEL_COLUMNS], self._form.types, strict=False):
            rows = np.flatnonzero(column.scanned.shapes == OTHER)
            text = column.text_at(rows)
            # The spare word makes polars take the same steps whether or not a row has one.
            with_spare = text.clone().extend_constant("total", 1)
            found = with_spare.str.contains(_LABEL).arg_true()[:-1]
            found = found[:_MAX_SUSPECTS]
            for row, label in zip(rows[found.to_numpy()].tolist(), text.gather(found).to_list(), strict=True):
                labels.setdefault(row, label[:_SHOWN_LETTERS])
                impossible = _NO_NUMBER if kind == "number" else _NO_NAME
                if kind != "category" and blank_so_far[row] and impossible.fullmatch(label[:_MATCHED_LETTERS]):
                    self._certain.append((label[:_SHOWN_LETTERS], cells.place(row)))
            blank_so_far &= column.scanned.shapes == BLANK
        return labels

    def finish(self) -> None:
        """Raise a `DataError` if any row of all the batches is a summary."""
        adding_up = [suspect for number, suspect in enumerate(self._suspects) if self._adds_up(number)]
        # Among many patients of one category, some will match by chance.
        n_labelled = Counter(suspect.label for suspect in self._suspects)
        n_adding_up = Counter(suspect.label for suspect in adding_up)
        found = {one.place for one in adding_up if 2 * n_adding_up[one.label] > n_labelled[one.label]}
        found |= {place for _, place in self._certain}
        # Several such words below the last ordinary row, like Min and Max, are a summary whatever their numbers.
        below = [one for one in self._suspects if n_labelled[one.label] == 1 and (one.above == self._ordinary).all()]
        if len(below) > 1 and self._witnesses:
            found |= {one.place for one in below}
        names = [f"{one.place} ({one.label!r})" for one in self._suspects if one.place in found]
        names = names or [f"{place} ({label!r})" for label, place in self._certain]
        if self._last is not None:
            place, values = self._last
            if self._is_sum_of_all(values):
                names.append(place)
        if names:
            shown = ", ".join(names[:_SHOWN_ROWS])
            raise DataError(f"{self._source} has a row of totals or other summaries in {shown}; remove such rows")

    def _adds_up(self, number: int) -> bool:
        """Whether a suspect summarises all ordinary rows, all above it, or those up to the next suspect either way."""
        suspect = self._suspects[number]
        previous = self._suspects[number - 1].above if number else np.zeros_like(self._ordinary)
        following = self._suspects[number + 1].above if number + 1 < len(self._suspects) else self._ordinary
        block_above = suspect.above - previous
        block_below = following - suspect.above
        blocks = (self._ordinary, suspect.above, block_above, block_below)
        return any(_summarises(suspect, *block) for block in blocks)

    def _is_sum_of_all(self, values: Floats) -> bool:
        """Whether most of the last row's numbers are the sums of all other ordinary rows."""
        sums, counts = self._ordinary - _sum_and_count(values[:, None])
        # Sparse flags and counts can add up to a patient's own by chance, so the sum must be large.
        matches = _close(values, sums) & (counts >= _UNLABELLED_ROWS) & (values > counts)
        return _are_most(matches, among=np.isfinite(values))


def _are_most(matches: Array, among: Array) -> bool:
    return bool(2 * np.count_nonzero(matches) > np.count_nonzero(among))


def _sum_and_count(values: Floats) -> Floats:
    """Each column's sum and count of numbers, as (2, columns). `values` is (columns, rows)."""
    present = np.abs(values) < _LARGEST_TERM  # This also leaves out NaN.
    return np.array([np.where(present, values, 0).sum(axis=1), np.count_nonzero(present, axis=1)])


def _summarises(suspect: _Suspect, sums: Floats, counts: Floats) -> bool:
    """Whether most of the row's numbers are the sums or means of a block of rows."""
    values = suspect.values
    telling = np.isfinite(values) & (values != 0) & (counts >= 2)
    if _MEAN.match(suspect.label):
        matches = telling & _close(values, sums / np.maximum(counts, 1))
        if np.count_nonzero(matches) == 1 and (values[matches] % 1 == 0).all():
            return False  # A patient may well be of the mean age.
    else:
        matches = telling & _close(values, sums)
    return _are_most(matches, among=telling)


def _close(shown: Floats, exact: Floats) -> Array:
    """Whether each shown number is the exact one, rounded to some number of decimals."""
    roundings = [exact.round(n_decimals) for n_decimals in range(_MAX_DECIMALS + 1)]
    matches = np.isclose(np.array([*roundings, exact]), shown, rtol=_TOLERANCE, atol=0)
    return np.asarray(matches.any(axis=0))
