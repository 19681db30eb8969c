"""The parts of a report."""

import csv
import io
import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    stem: str
    svg: str


# What a spreadsheet would run: any of these starts, unless only a number follows.
FORMULA = r"^\s*[=+@-]|^[\t\r]"
_FIGURES = re.compile(r"-?[\d,.]+(e[+-]\d+)?( [ \d,.e+\-±%()to]*)?")


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]

    def as_csv(self) -> str:
        """With a byte-order mark, without which Excel garbles accents."""
        text = io.StringIO()
        csv.writer(text).writerows([list(map(_as_text, row)) for row in (self.header, *self.rows)])
        return "\ufeff" + text.getvalue()


def _as_text(cell: str) -> str:
    return "'" + cell if re.match(FORMULA, cell) and not _FIGURES.fullmatch(cell) else cell
