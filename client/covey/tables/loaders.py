"""The calls into the libraries for workbooks and statistics files. They run under `capped.load_capped`.

This module imports little, since each load starts a process.
"""

import io
import re
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from covey_core.base.errors import DataError
from covey_core.base.extras import import_extra

from .columns import listed
from .limits import MAX_SHEET_CELLS, refuse_bomb

# fastexcel gives up on a whole sheet at an error value that is newer than it, such as #SPILL!.
_ERROR_VALUE = re.compile(
    rb"""(\bt=["']e["'][^>]*(?<!/)>(?:<(?:\w+:)?f\b[^>]*>(?:[^<]*</(?:\w+:)?f>)?|\s)*<(?:\w+:)?v>)[^<]*"""
)
STRAY_CELL_ADVICE = "look for a stray cell far below or beside the table, or save the sheet as CSV"


@dataclass(frozen=True)
class Sheet:
    """A sheet's cells from its first row, in two frames of one shape."""

    name: str
    visible: bool
    texts: pl.DataFrame
    numbers: pl.DataFrame  # Null where the cell does not hold a number. A number's text has lost digits.


@dataclass(frozen=True)
class Variables:
    """A statistics file's columns, with the labels of their values."""

    frame: pl.DataFrame
    labels: dict[str, dict[Any, str]]


def load_sheets(path: Path, name: str | None) -> list[Sheet]:
    """Load the sheet of that name, or else all sheets."""
    fastexcel = import_extra("fastexcel", "formats")
    try:
        book = fastexcel.read_excel(_readable(path))
        if name is not None and name not in book.sheet_names:
            raise DataError(f"{path} has no sheet {name!r}; it has {listed(book.sheet_names)}")
        return [_load_sheet(path, book, one) for one in book.sheet_names if name in (None, one)]
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError):
        raise DataError(f"{path} is not a whole workbook, or is protected by a password") from None


def _readable(path: Path) -> bytes:
    """The workbook's bytes, with every error value as #N/A."""
    content = path.read_bytes()
    if not content.startswith(b"PK"):
        return content
    mended = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as original, zipfile.ZipFile(mended, "w") as copy:
        refuse_bomb(path, len(content), sum(member.file_size for member in original.infolist()))
        for member in original.infolist():
            part = original.read(member)
            is_sheet = "worksheets/" in member.filename and member.filename.endswith(".xml")
            copy.writestr(member.filename, _ERROR_VALUE.sub(rb"\1#N/A", part) if is_sheet else part)
    return mended.getvalue()


def _load_sheet(path: Path, book: Any, name: str) -> Sheet:
    """Load one sheet, both as texts and as numbers."""

    def load(kind: str) -> Any:
        return book.load_sheet(name, header_row=None, skip_rows=0, dtypes=kind)

    sheet = load("string")
    if sheet.height * sheet.width > MAX_SHEET_CELLS:
        raise DataError(
            f"{path}: sheet {name!r} spans {sheet.height:,} rows and {sheet.width:,} columns, and the limit is "
            f"{MAX_SHEET_CELLS:,} cells; {STRAY_CELL_ADVICE}"
        )
    visible = sheet.visible == "visible"
    texts = pl.DataFrame(sheet)
    del sheet  # It holds the whole sheet, as each load does.
    # fastexcel turns a text such as "0389" into a float, but only a stored number into a truth value.
    floats = pl.DataFrame(load("float"))
    truths = pl.DataFrame(load("boolean"))
    numbers = [number.set(truth.is_null(), None) for number, truth in zip(floats, truths, strict=True)]
    return Sheet(name, visible, texts, pl.DataFrame(numbers))


def load_variables(path: Path, reader: str, encoding: str | None) -> Variables:
    """Load a whole statistics file with pyreadstat's function `reader`. Values that it declares missing are null."""
    pyreadstat = import_extra("pyreadstat", "formats")
    path.open("rb").close()  # For the system's own message.
    try:
        frame, about = getattr(pyreadstat, reader)(str(path), output_format="polars", encoding=encoding)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeDecodeError, OverflowError) as error:
        if isinstance(error, UnicodeDecodeError) or "encoding" in str(error):
            raise DataError(
                f"{path} has text in another encoding than it says; set the data set's `encoding`"
            ) from None
        raise DataError(f"{path} is not a whole {path.suffix} file") from None
    # pyreadstat widens Stata's floats, which hides that 5.7 is meant by 5.6999998.
    narrow = [name for name, kind in about.readstat_variable_types.items() if kind == "float"]
    frame = frame.with_columns(frame[name].cast(pl.Float32) for name in narrow if frame[name].dtype == pl.Float64)
    return Variables(frame, about.variable_value_labels)
