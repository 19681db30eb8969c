"""Decide whether `1.234` and `1,234` have a decimal mark or a thousands separator."""

from dataclasses import dataclass, field

import polars as pl

from covey_core.errors import DataError

from .columns import Cells

UNCLEAR = r"^\s*[+-]?[1-9]\d{{0,2}}[{mark}]\d{{3}}\s*$"


@dataclass
class DecimalMarks:
    """A lone mark is read as a decimal mark. Where it could be either, the rest of the table must bear that out."""

    proven: set[str] = field(default_factory=set)
    doubtful: dict[str, str] = field(default_factory=dict)  # Per mark, the first such cell.
    usual: str = "."

    def observe(self, cells: Cells, names: list[str]) -> None:
        self.usual = "," if cells.semicolons else "."
        texts = {name: cells.columns[name] for name in names if cells.columns[name].dtype == pl.String}
        if not cells.semicolons and not any(text.str.contains(",", literal=True).any() for text in texts.values()):
            return
        for name, text in texts.items():
            for mark in ".,":
                if not text.str.contains(mark, literal=True).any():
                    continue
                unclear = text.str.contains(UNCLEAR.format(mark=mark))
                if mark not in self.proven and (text.str.contains(rf"^\s*[+-]?\d*[{mark}]\d+\s*$") & ~unclear).any():
                    self.proven.add(mark)
                if mark not in self.doubtful and unclear.any():
                    row = unclear.arg_true()[0]
                    self.doubtful[mark] = f"{text[row]!r} in column {name!r}, {cells.place(row)},"

    def add(self, later: "DecimalMarks") -> None:
        self.proven |= later.proven
        self.doubtful, self.usual = later.doubtful | self.doubtful, later.usual

    def refuse_if_ambiguous(self, source: str) -> None:
        for mark, cell in self.doubtful.items():
            if (self.proven or {self.usual}) != {mark}:
                raise DataError(
                    f"{source}: {cell} could have a decimal mark or a thousands separator; "
                    'set decimal = "," or decimal = "." for the data set'
                )
