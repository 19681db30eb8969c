"""Workbooks, and the files of SPSS, Stata and SAS. They need the `formats` extra."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from covey_core.errors import DataError
from covey_core.extras import import_extra

from .columns import (
    MAX_TITLE_ROWS,
    Cells,
    Wanted,
    find_header,
    header_score,
    positions,
    refuse_totals_row,
    without_blank_rows,
)
from .dataset import Dataset

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
STATISTICS = {
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".dta": "read_dta",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}


def from_workbook(path: Path, dataset: Dataset, wanted: Wanted) -> Iterator[Cells]:
    fastexcel = import_extra("fastexcel", "formats")
    try:
        book = fastexcel.read_excel(path.read_bytes())
        sheet, header, n_skipped = _find_sheet(path, book, dataset, wanted)
        found, texts = positions(path, header, wanted), _load(book, sheet, "string")[n_skipped:]
        # Only a cell that holds a number, and not its text, can be loaded as a truth value.
        numbers, truths = (_load(book, sheet, kind)[n_skipped:] for kind in ("float", "boolean"))
    except fastexcel.FastExcelError:
        raise DataError(f"{path} is not a whole workbook, or is protected by a password") from None
    if texts.is_empty():
        return
    if texts.width < len(header):
        raise DataError(f"{path} has {texts.width} column(s), but the header has {len(header)}")
    texts, rows = (
        without_blank_rows(texts, np.arange(len(texts))) if len(header) > 1 else (texts, np.arange(len(texts)))
    )
    refuse_totals_row(path, texts.row(-1) if len(texts) else ())
    columns = {name: texts.to_series(at) for name, at in found.items()}
    for name in wanted.numeric:  # A number's text has lost digits, and must not be taken for one with separators.
        exact = numbers.to_series(found[name]).gather(rows).cast(pl.String).str.replace(r"^([^e]*\.\d+)$", "${1}0000")
        columns[name] = exact.zip_with(truths.to_series(found[name]).gather(rows).is_not_null(), columns[name])
    yield Cells(columns, rows + n_skipped + 1)


def _load(book: Any, sheet: str, kind: str, n_rows: int | None = None) -> pl.DataFrame:
    return pl.DataFrame(book.load_sheet(sheet, header_row=None, skip_rows=0, n_rows=n_rows, dtypes=kind))


def _find_sheet(path: Path, book: Any, dataset: Dataset, wanted: Wanted) -> tuple[str, list[str], int]:
    """The sheet, its header, and the rows up to and with it."""
    if dataset.sheet is not None and dataset.sheet not in book.sheet_names:
        raise DataError(f"{path} has no sheet {dataset.sheet!r}")
    sheets, candidates = book.sheet_names if dataset.sheet is None else [dataset.sheet], []
    for sheet in sheets:
        rows = [[cell or "" for cell in row] for row in _load(book, sheet, "string", MAX_TITLE_ROWS).rows()]
        if rows and dataset.header:
            candidates.append((1, sheet, dataset.header, 0))
        elif rows:
            at = find_header(rows, wanted, dataset.header_row and dataset.header_row - 1)
            header = [] if at is None else rows[at]
            candidates.append((header_score(header, wanted.names or header), sheet, header, (at or 0) + 1))
    if not candidates:
        raise DataError(f"{path} is empty")
    best = [one for one in candidates if one[0] == max(score for score, *_ in candidates)]
    if len(best) > 1 and best[0][0]:
        raise DataError(
            f"{path}: sheets {best[0][1]!r} and {best[1][1]!r} both fit; name one in the data set's `sheet`"
        )
    return best[0][1:]


def from_statistics(path: Path, wanted: Wanted) -> Iterator[Cells]:
    """Values that the file declares missing are missing, and a level matches by its code or by its label."""
    pyreadstat = import_extra("pyreadstat", "formats")
    read = getattr(pyreadstat, STATISTICS[path.suffix.lower()])
    path.open("rb").close()
    try:
        header = read(str(path), metadataonly=True, output_format="polars")[1].column_names
        found = {name: header[at] for name, at in positions(path, header, wanted).items()}
        frame, about = read(str(path), usecols=list(set(found.values())), output_format="polars")
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeDecodeError):
        raise DataError(f"{path} is not a whole {path.suffix} file") from None
    labels = {name: about.variable_value_labels.get(title, {}) for name, title in found.items()}
    yield Cells({name: frame[title] for name, title in found.items()}, range(1, len(frame) + 1), labels=labels)
