"""Find a table's header among its first rows, with no study's help, and check later that it is still there."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise, zip_longest
from typing import Any, Literal

from covey_core.base.errors import DataError
from covey_core.columns.names import plain

from .columns import listed
from .dataset import Dataset
from .form import Form, Kind
from .limits import MAX_COLUMNS, MAX_TITLE_ROWS
from .notation import parse_number
from .scanning import BLANK, OTHER

HEAD_ROWS = 4 * MAX_TITLE_ROWS  # Enough that the later half is data, however long the title.
_JUDGED_COLUMNS = 200  # More would take seconds, and add no certainty.
# A row of words is the header if a patient's row would be so unlike the others less often than this.
_CHANCE = 0.1
_FULL_SHARE = 0.8  # Of the widest row's cells. A header may leave a few columns unnamed, but a title fills far fewer.
_LONGEST_DATE = 40  # Characters. It bounds the pattern's work.
_DATE_OR_TIME = re.compile(r"\d[\d\W]*(?:[T ][\d\W]*)?(?:Z|[AP]M)?", re.IGNORECASE)
_CellKind = Literal["blank", "gap", "number", "word"]


@dataclass(frozen=True)
class Row:
    """One of a table's first rows."""

    line: int  # On which it starts.
    cells: list[str]


@dataclass(frozen=True)
class Header:
    """A table's column names, and the last row before the data, if there is any."""

    names: list[str]
    row: Row | None
    upper_row: Row | None = None  # In a header of two rows.


def draft_form(source: object, kind: Kind, names: list[str], unusable: Collection[int] = (), **keys: Any) -> Form:
    """A form whose columns' types and decimal mark are still to be found."""
    if not 0 < len(names) <= MAX_COLUMNS:
        raise DataError(f"{source} has {len(names):,} columns; the limit is 1 to {MAX_COLUMNS:,}")
    types = ["unusable" if position in unusable else "text" for position in range(len(names))]
    return Form(kind=kind, columns=names, types=types, **keys)


def header_keys(header: Header, dataset: Dataset) -> dict[str, Any]:
    """The keys of a form that say where the header is."""
    own_cells = None if header.row is None else trimmed(header.row.cells)
    return {
        "header_line": header.row.line if header.row else 0,
        "header_cells": None if own_cells == trimmed(header.names) else own_cells,
        "upper_cells": trimmed(header.upper_row.cells) if header.upper_row else None,
        "named_by_operator": dataset.header is not None,
    }


def trimmed(cells: Sequence[str]) -> list[str]:
    """The cells without stray spaces, and without blank ones at the end."""
    stripped = [cell.strip() for cell in cells]
    while stripped and not stripped[-1]:
        stripped.pop()
    return stripped


def check_header(source: object, form: Form, cells_at: Callable[[int], Sequence[str]]) -> None:
    """Refuse a table whose header is not the settled one. `cells_at` gives the row that starts on a line."""
    if not form.header_line:
        if _repeats(cells_at(1), form.columns):
            raise changed(source, "it now starts with a header")
        return
    is_same = trimmed(cells_at(form.header_line)) == trimmed(form.header_cells or form.columns)
    if form.upper_cells is not None:
        is_same = is_same and trimmed(cells_at(form.header_line - 1)) == form.upper_cells
    if not is_same:
        unit = "line" if form.kind == "text" else "row"
        raise changed(source, f"{unit} {form.header_line} is no longer the header {listed(form.columns, most=5)}")


def changed(source: object, how: str) -> DataError:
    """The error for a source that no longer has its settled form."""
    return DataError(f"{source} has changed its form: {how}; if that is meant, `covey site check` settles it afresh")


def _repeats(cells: Sequence[str], names: Sequence[str]) -> bool:
    """Whether the cells hold most of these names."""
    repeated = set(map(plain, cells)) & set(map(plain, names))
    return 2 * len(repeated) > len(names)


def find_header(source: object, rows: list[Row], dataset: Dataset, known_names: Collection[str], unit: str) -> Header:
    """The header as the operator states it, or else as the first rows show it."""
    rows = [row for row in rows if trimmed(row.cells)]
    if not rows:
        raise DataError(f"{source} is empty")
    if dataset.header_row:
        pinned = next((row for row in rows if row.line == dataset.header_row), None)
        if pinned is None:
            raise DataError(f"{source} has no header in {unit} {dataset.header_row}, the data set's `header_row`")
        return Header(dataset.header or trimmed(pinned.cells), pinned)
    if dataset.header:  # A header row that is there after all is skipped.
        repeated = (row for row in rows[:MAX_TITLE_ROWS] if _repeats(row.cells, dataset.header))
        return Header(dataset.header, next(repeated, None))

    head = Head(rows)
    candidates = head.candidates()
    if len(candidates) == 1:
        return candidates[0]
    if known := _by_known_names(rows, known_names):
        return Header(trimmed(known.cells), known)
    if candidates:
        lines = " and ".join(str(header.row.line) for header in candidates[:2] if header.row)
        raise DataError(
            f"{source} has a header of several rows: {unit}s {lines} could each be it; "
            "set the data set's `header_row`, and `header` too if that row lacks the names"
        )
    if len(rows) == 1 and not head.number_columns:
        raise DataError(f"{source} has no rows")
    raise DataError(
        f"{source} seems to have no header row, since {unit} {rows[head.first_full].line} could be a patient's; "
        f"name its columns in the data set's `header`, or give the header's {unit} in `header_row`"
    )


def _by_known_names(rows: list[Row], known_names: Collection[str]) -> Row | None:
    """The first row with the most of the known names, if any has one."""
    names = set(map(plain, known_names))
    scores = [len(names.intersection(map(plain, row.cells))) for row in rows[:MAX_TITLE_ROWS]]
    return rows[scores.index(max(scores))] if max(scores) else None


def _kind_of(cell: str) -> _CellKind:
    """What a cell holds. A gap is a word for a missing value, such as `NA`. A date counts as a number."""
    if not cell.strip():
        return "blank"
    shape = parse_number(cell).shape
    if shape == BLANK:
        return "gap"
    if shape != OTHER or _DATE_OR_TIME.fullmatch(cell.strip()[:_LONGEST_DATE]):
        return "number"
    return "word"


class Head:
    """A table's first rows that are not blank, and what they show about its header.

    A row's `number` is its position among these rows.
    """

    def __init__(self, rows: list[Row]) -> None:
        self._rows = rows
        self._cells = [[plain(cell) for cell in row.cells[:_JUDGED_COLUMNS]] for row in rows]
        self._kinds = [[_kind_of(cell) for cell in cells] for cells in self._cells]
        self._n_filled = [sum(kind != "blank" for kind in kinds) for kinds in self._kinds]
        self._widest = max(self._n_filled)
        self.first_full = next(number for number in range(len(rows)) if self._is_full(number))
        self.number_columns = self._find_number_columns()

    def _find_number_columns(self) -> list[int]:
        """The positions of the columns that mostly hold numbers in the later half of the rows."""
        # A ragged row's cells lie in the wrong columns, so only rows of the usual width are judged.
        below = self._kinds[self.first_full + 1 :] or self._kinds[-1:]
        width = Counter(map(len, below)).most_common(1)[0][0]
        regular = [kinds for kinds in below if len(kinds) == width]
        later_columns = zip(*regular[len(regular) // 2 :], strict=True)
        return [
            position
            for position, kinds in enumerate(later_columns)
            if kinds.count("number") >= max(kinds.count("word"), 1)
        ]

    def _is_full(self, number: int) -> bool:
        """Whether a row has too many cells to be a title."""
        nearly_all = min(self._widest - 1, _FULL_SHARE * self._widest)
        more_than_one = min(self._widest, 2)  # Unless the table has only one column.
        return self._n_filled[number] >= max(nearly_all, more_than_one)

    def _has_gap_between(self, upper: int, lower: int) -> bool:
        """Whether two rows are more lines apart than rows, as a blank line between them makes them."""
        return self._rows[lower].line - self._rows[upper].line > lower - upper

    def _count(self, number: int, kind: _CellKind) -> int:
        """How many of the row's cells in the columns of numbers are of this kind."""
        kinds = self._kinds[number]
        return sum(position < len(kinds) and kinds[position] == kind for position in self.number_columns)

    def _n_recurring(self, number: int) -> int:
        """How many of the row's words are also values of their columns. A header repeated in full does not count."""
        cells = self._cells[number]
        below = [later for later in self._cells[number + 1 :] if later != cells]
        return sum(
            kind == "word" and any(later[position : position + 1] == [cell] for later in below)
            for position, (cell, kind) in enumerate(zip(cells, self._kinds[number], strict=True))
        )

    def candidates(self) -> list[Header]:
        """The rows that could be the header."""
        numbers = self._above_numbers() if self.number_columns else self._above_words()
        numbers = [number for number in numbers if self._rows[number].line <= MAX_TITLE_ROWS]
        if merged := self._merged(numbers):
            return [merged]
        most = max((self._n_filled[number] for number in numbers), default=0)
        widest = [number for number in numbers if self._n_filled[number] == most]
        if not widest:
            return []
        stands_out = len(widest) == 1 and most > 1 and most > self._widest / 2
        if not (self._is_full(widest[0]) or stands_out):
            return []
        # Of equally wide rows, those above a blank line are titles.
        for upper, lower in pairwise(list(widest)):
            if self._has_gap_between(upper, lower):
                widest = [number for number in widest if number >= lower]
        return [Header(trimmed(self._rows[number].cells), self._rows[number]) for number in widest]

    def _above_numbers(self) -> list[int]:
        """The rows before the data that have words where the data has numbers."""

        def is_data(number: int) -> bool:
            is_wide = 2 * self._n_filled[number] > self._widest
            return is_wide and self._count(number, "number") > self._count(number, "word")

        def is_wordy(number: int) -> bool:
            kinds = self._kinds[number]
            is_mostly_words = kinds.count("word") >= kinds.count("number")
            return is_mostly_words and self._count(number, "word") > self._n_recurring(number)

        found: list[int] = []
        for number in range(min(len(self._rows), MAX_TITLE_ROWS)):
            is_below_header = bool(found) and self._n_filled[found[-1]] == self._widest
            if is_below_header and self._count(number, "number") > 0:
                break
            # One row of data by itself could be a title such as "Year, 2024".
            if is_data(number) and number + 1 < len(self._rows) and is_data(number + 1):
                break
            if not is_data(number) and is_wordy(number):
                found.append(number)
        return found

    def _above_words(self) -> list[int]:
        """In a table without numbers: the first full row, if its words are unlike the values below them."""
        number = self.first_full
        # A title of the table's width, as any is above one column, has a blank line and then the header below it.
        is_above_gap = number + 1 < len(self._rows) and self._has_gap_between(number, number + 1)
        if is_above_gap and not self._n_recurring(number + 1):
            number += 1
        kinds = self._kinds[number]
        if self._n_recurring(number) or kinds.count("word") <= kinds.count("number"):
            return []
        chance = 1.0
        for kind, column in zip(kinds, zip_longest(*self._cells[number + 1 :], fillvalue=""), strict=False):
            if kind == "word":  # Good and Turing's estimate of the chance of a new value.
                n_single = sum(count == 1 for count in Counter(column).values())
                chance *= (n_single + 1) / (len(column) + 1)
        return [number] if chance < _CHANCE else []

    def _merged(self, numbers: list[int]) -> Header | None:
        """A header of two rows: names above their units, or merged cells whose gaps the other row fills."""
        if len(numbers) < 2 or numbers[-2] + 1 != numbers[-1]:
            return None
        upper, lower = (self._rows[number] for number in numbers[-2:])
        if lower.line != upper.line + 1 or self._n_filled[numbers[-2]] < 2:
            return None
        pairs = list(zip_longest(trimmed(upper.cells), trimmed(lower.cells), fillvalue=""))
        fills_upper = any(below and not above for above, below in pairs)
        fills_lower = any(above and not below for above, below in pairs)
        if fills_upper and fills_lower:
            return Header([below or above for above, below in pairs], lower, upper)
        # Were it a patient's row, it would have no value that a study could read.
        n_units = self._count(numbers[-1], "word")
        n_gaps = self._kinds[numbers[-1]].count("gap")
        are_units = n_units > 1 and n_units + n_gaps == self._n_filled[numbers[-1]]
        return Header(trimmed(upper.cells), lower, upper) if fills_lower and are_units else None
