"""Settle whether `1.234` and `1,234` have a decimal mark or a thousands separator."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from covey_core.base.arrays import Array
from covey_core.base.errors import DataError

from .cells import Cells, NumberColumn
from .form import DecimalMark, Form
from .scanning import BLANK, COMMA, COMMA_OR_GROUP, N_SHAPES, OTHER, POINT, POINT_OR_GROUP

_PROVING: dict[DecimalMark, int] = {".": POINT, ",": COMMA}
_DOUBTFUL: dict[DecimalMark, int] = {".": POINT_OR_GROUP, ",": COMMA_OR_GROUP}
_OTHER_MARK: dict[DecimalMark, DecimalMark] = {".": ",", ",": "."}


@dataclass(frozen=True)
class MarkEvidence:
    """How a table's cells use the two marks."""

    counts: Array  # (columns, shapes)
    doubts: dict[tuple[int, DecimalMark], str]  # Per column and mark, the first cell that could be either.

    @classmethod
    def of(cls, cells: Cells, form: Form, ignored: Collection[int]) -> "MarkEvidence":
        """The evidence in one batch. Columns that are `ignored`, or stored as numbers, give none."""
        counts = np.zeros((len(form.columns), N_SHAPES), np.int64)
        doubts = {}
        written = {
            position: column
            for position, column in enumerate(cells.columns)
            if position not in ignored and not isinstance(column, NumberColumn)
        }
        cells.parse_numbers(position for position in written if form.types[position] == "number")
        for position, column in written.items():
            # A full parse of a column of names would be slow, and prove nothing.
            shapes = column.numbers.shapes if form.types[position] == "number" else column.scanned.shapes
            counts[position] = [np.count_nonzero(shapes == shape) for shape in range(N_SHAPES)]
            for mark, shape in _DOUBTFUL.items():
                if counts[position, shape]:
                    row = int(np.argmax(shapes == shape))
                    cell = column.text_at(np.array([row]))[0]
                    doubts[position, mark] = f"{cell!r} in column {form.columns[position]!r}, {cells.place(row)},"
        return cls(counts, doubts)

    @classmethod
    def merged(cls, batches: Sequence["MarkEvidence"]) -> "MarkEvidence":
        """The evidence of all the batches, which come in order."""
        doubts: dict[tuple[int, DecimalMark], str] = {}
        for batch in batches:
            doubts = batch.doubts | doubts
        return cls(np.sum([batch.counts for batch in batches], axis=0), doubts)

    def decide(self, source: str, form: Form) -> tuple[DecimalMark, bool]:
        """The decimal mark, and whether the other is known to group digits. Only columns of numbers have a say."""
        n_filled = self.counts.sum(axis=1) - self.counts[:, BLANK]
        is_numeric = 2 * self.counts[:, OTHER] <= n_filled
        proofs = {mark: int(self.counts[is_numeric, shape].sum()) for mark, shape in _PROVING.items()}
        # Spreadsheets separate by semicolon where the comma is the decimal mark.
        usual: DecimalMark = "," if form.separator == ";" else "."
        decimal = _OTHER_MARK[usual] if proofs[_OTHER_MARK[usual]] > proofs[usual] else usual
        other = _OTHER_MARK[decimal]

        thousands = False
        for (position, mark), cell in self.doubts.items():
            if not is_numeric[position]:
                continue
            own_proofs = {one: self.counts[position, shape] for one, shape in _PROVING.items()}
            if mark == decimal:
                # Codes such as 250.1 in another column of a file with decimal commas raise no doubt about this one.
                is_clear = not proofs[other] or (own_proofs[decimal] > 0 and not own_proofs[other])
            else:
                # Lists such as "1,2" look like proof, so the separator must bear out that `1.250` is 1250.
                separator_agrees = form.separator in (",", ";") and decimal == usual
                is_clear = proofs[decimal] > 0 and not proofs[other] and separator_agrees
                thousands = True
            if not is_clear:
                raise DataError(
                    f"{source}: {cell} could have a decimal mark or a thousands separator; "
                    'set decimal = "," or decimal = "." for the data set'
                )
        return decimal, thousands
