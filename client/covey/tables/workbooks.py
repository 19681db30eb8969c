"""Workbooks. They need the `formats` extra."""

import codecs
from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np
import polars as pl

from covey_core.base.errors import DataError

from .capped import load_capped
from .cells import Cells, Column, TextColumn, number_texts
from .columns import listed
from .dataset import Dataset
from .form import Form
from .headers import HEAD_ROWS, Head, Row, check_header, draft_form, find_header, header_keys, trimmed
from .loaders import STRAY_CELL_ADVICE, Sheet, load_sheets

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_START_BYTES = 512  # The headers of both a zip archive and an old Excel file have zero bytes within these.
_MAX_COVER_ROWS = 10  # A cover sheet has a few dates and counts too, but neither a header above them nor many rows.


def is_text(path: Path) -> bool:
    """Whether it is text under a workbook's name, as many systems export. Any real one has early zero bytes."""
    with path.open("rb") as file:
        start = file.read(_START_BYTES)
    return start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" not in start


def examine(path: Path, dataset: Dataset, known_names: Collection[str]) -> tuple[Form, Iterator[Cells]]:
    """Find the table's sheet and header, and return the form and the batches under it."""
    sheets = load_capped(load_sheets, path, dataset.sheet, advice=STRAY_CELL_ADVICE)
    sheet = _choose(path, sheets)
    header = find_header(f"{path}, sheet {sheet.name!r},", _head(sheet), dataset, known_names, "row")
    form = draft_form(path, "workbook", header.names, sheet=sheet.name, **header_keys(header, dataset))
    return form, _cells(path, sheet, form)


def batches(path: Path, form: Form) -> Iterator[Cells]:
    """The sheet's rows under a settled form, as one batch."""
    sheets = load_capped(load_sheets, path, form.sheet, advice=STRAY_CELL_ADVICE)
    return _cells(path, sheets[0], form)


def _head(sheet: Sheet) -> list[Row]:
    """The sheet's first rows that are not blank."""
    rows = sheet.texts.head(HEAD_ROWS).fill_null("").rows()
    return [Row(number, list(cells)) for number, cells in enumerate(rows, 1) if trimmed(cells)]


def _choose(path: Path, sheets: list[Sheet]) -> Sheet:
    """The one sheet that could be the table. Charts, cover notes, lists of variables and hidden sheets could not."""
    filled = [sheet for sheet in sheets if _head(sheet)]
    if not filled:
        raise DataError(f"{path} is empty")
    shown = [sheet for sheet in filled if sheet.visible] or filled
    plausible = [sheet for sheet in shown if _is_table(_head(sheet))] or shown
    if len(plausible) > 1:
        names = listed([sheet.name for sheet in plausible])
        raise DataError(f"{path}: sheets {names} could each be the table; name one in the data set's `sheet`")
    return plausible[0]


def _is_table(rows: list[Row]) -> bool:
    """Whether a sheet's first rows look like a table's."""
    head = Head(rows)
    has_many_numbers = bool(head.number_columns) and len(rows) > _MAX_COVER_ROWS
    return len(rows) > 1 and (bool(head.candidates()) or has_many_numbers)


def _cells(path: Path, sheet: Sheet, form: Form) -> Iterator[Cells]:
    """The rows below the header as one batch. The header must be the form's."""
    n_columns = len(form.columns)
    head = {row.line: row.cells for row in _head(sheet)}
    check_header(path, form, lambda line: head.get(line, []))
    if sheet.texts.width < n_columns:
        raise DataError(f"{path} has {sheet.texts.width} column(s), but the header has {n_columns}")

    texts = sheet.texts[form.header_line :, :n_columns]
    rows = np.arange(len(texts))
    if n_columns > 1:  # With one column, a blank row is a missing value.
        is_filled = pl.any_horizontal(pl.all().fill_null("").str.strip_chars() != "")
        rows = texts.select(is_filled).to_series().arg_true().to_numpy().astype(np.int64)
    if len(rows):
        numbers = sheet.numbers[form.header_line :, :n_columns]
        columns = [_column(*pair) for pair in zip(texts[rows], numbers[rows], strict=True)]
        yield Cells(columns, rows + form.header_line + 1)


def _column(texts: pl.Series, numbers: pl.Series) -> Column:
    """One column, from its cells as texts and as numbers. A number's text is made afresh, to keep all its digits."""
    is_number = numbers.is_not_null() & ~texts.is_in(["true", "false"]).fill_null(False)
    return TextColumn(number_texts(numbers).zip_with(is_number, texts), numbers)
