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


@dataclass(frozen=True)
class _Suspect:
    """A row with a summary's word."""

    label: str
    place: str
    values: Floats  # Per witness column.
    above: Floats  # (2, witness columns): the sum and the count of the ordinary rows above it.


def refusing_totals(source: str, form: Form, batches: Iterable[Cells]) -> Iterator[Cells]:
    """The batches, with a `DataError` at the latest after the last if they hold a row of totals."""
    if form.kind not in ("text", "workbook"):
        yield from batches
        return
    check = _TotalsCheck(source, form)
    for cells in batches:
        check.add(cells)
        yield cells
    check.finish()


class _TotalsCheck:
    def __init__(self, source: str, form: Form) -> None:
        self._source = source
        self._form = form
        numeric = [position for position, kind in enumerate(form.types) if kind == "number"]
        half = _WITNESS_COLUMNS // 2
        self._witnesses = sorted({*numeric[:half], *numeric[-half:]})
        self._ordinary = np.zeros((2, len(self._witnesses)))
        self._suspects: list[_Suspect] = []
        self._certain: list[tuple[str, str]] = []
        self._last: tuple[str, Floats] | None = None

    def add(self, cells: Cells) -> None:
        n_rows = len(cells.places)
        cells.parse_numbers(self._witnesses)
        values = np.empty((len(self._witnesses), n_rows))
        for number, position in enumerate(self._witnesses):
            values[number] = by_decimal_mark(cells.columns[position].numbers, self._form)[0]
        start = 0
        for row, label in sorted(self._labels(cells).items())[: _MAX_SUSPECTS - len(self._suspects)]:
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
            rows = np.flatnonzero(column.scanned[1] == OTHER)
            text = column.text_at(rows)
            # The spare word makes polars take the same steps whether or not a row has one.
            found = text.clone().extend_constant("total", 1).str.contains(_LABEL).arg_true()[:-1][:_MAX_SUSPECTS]
            for row, label in zip(rows[found.to_numpy()].tolist(), text.gather(found).to_list(), strict=True):
                labels.setdefault(row, label[:40])
                impossible = _NO_NUMBER if kind == "number" else _NO_NAME
                if kind != "category" and blank_so_far[row] and impossible.fullmatch(label[:200]):
                    self._certain.append((label[:40], cells.place(row)))
            blank_so_far &= column.scanned[1] == BLANK
        return labels

    def finish(self) -> None:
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
        if self._last is not None and self._is_sum_of_all(self._last[1]):
            names.append(self._last[0])
        if names:
            raise DataError(
                f"{self._source} has a row of totals or other summaries in {', '.join(names[:5])}; remove such rows"
            )

    def _adds_up(self, number: int) -> bool:
        suspect = self._suspects[number]
        previous = self._suspects[number - 1].above if number else np.zeros_like(self._ordinary)
        following = self._suspects[number + 1].above if number + 1 < len(self._suspects) else self._ordinary
        blocks = (self._ordinary, suspect.above, suspect.above - previous, following - suspect.above)
        return any(_summarises(suspect, *block) for block in blocks)

    def _is_sum_of_all(self, values: Floats) -> bool:
        sums, counts = self._ordinary - _sum_and_count(values[:, None])
        # Sparse flags and counts can add up to a patient's own by chance, so the sum must be large.
        matches = _close(values, sums) & (counts >= _UNLABELLED_ROWS) & (values > counts)
        return bool(2 * np.count_nonzero(matches) > np.count_nonzero(np.isfinite(values)))


def _sum_and_count(values: Floats) -> Floats:
    present = np.abs(values) < 1e150  # Leaves out NaN, and whatever could overflow.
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
    return bool(2 * np.count_nonzero(matches) > np.count_nonzero(telling))


def _close(shown: Floats, exact: Floats) -> Array:
    """Whether each shown number is the exact one, rounded to some number of decimals."""
    roundings = np.array([exact.round(n_decimals) for n_decimals in range(5)] + [exact])
    return np.asarray(np.isclose(roundings, shown, rtol=1e-6, atol=0).any(axis=0))
