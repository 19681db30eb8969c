"""A report's tables as CSV that a spreadsheet opens safely."""

import csv
import io
import re

from covey_core.sections.parts import Table

# What a spreadsheet would run: any of these starts, unless only a number follows.
FORMULA = r"^\s*[=+@-]|^[\t\r]"
_FIGURES = re.compile(r"-?[\d,.]+(e[+-]\d+)?( [ \d,.e+\-±%()?to]*)?")


def as_csv(table: Table) -> str:
    """The table's text, with a byte-order mark, without which Excel garbles accents."""
    text = io.StringIO()
    csv.writer(text).writerows([list(map(_as_text, row)) for row in (table.header, *table.rows)])
    return "\ufeff" + text.getvalue()


def _as_text(cell: str) -> str:
    if re.match(FORMULA, cell) and not _FIGURES.fullmatch(cell):
        return "'" + cell
    return cell
