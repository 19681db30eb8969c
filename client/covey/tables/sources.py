"""Fetch named columns from a CSV file, a Parquet file or a data frame. Text stays text at this stage."""

import csv
import io
import os
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from covey_core.errors import DataError

Source = Any  # A path, or a pandas or polars frame.

_SEPARATORS = ",;\t|"
_MAX_TITLE_ROWS = 50
_TOTALS = ("total", "totals", "grand total", "sum", "mean", "average")


@dataclass(frozen=True)
class Cells:
    source: str  # For messages.
    columns: list[pl.Series]
    semicolons: bool = False  # Spreadsheets separate by semicolon where the comma is the decimal mark.


def fetch(source: Source, names: Sequence[str]) -> Cells:
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        try:
            return _from_parquet(path, names) if path.suffix.lower() in (".parquet", ".pq") else _from_csv(path, names)
        except OSError as error:
            raise DataError(f"cannot read {path}: {error.strerror or error}") from None
    if isinstance(source, pl.DataFrame):
        return Cells(
            "the data frame", [source.to_series(i) for i in _positions("the data frame", source.columns, names)]
        )
    if hasattr(source, "iloc") and hasattr(source, "columns"):
        positions = _positions("the data frame", [str(name) for name in source.columns], names)
        return Cells("the data frame", [_from_pandas(source.iloc[:, i]) for i in positions])
    raise DataError(f"columns match by name, so give a path or a data frame, not a {type(source).__name__}")


def plain(text: str) -> str:
    """Without differences of letter case, spacing or Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", text).split()).casefold()


def _positions(source: object, header: Sequence[str], names: Sequence[str]) -> list[int]:
    """Letter case and stray spaces matter only where they tell two columns apart."""
    alike: dict[str, list[int]] = {}
    for position, title in enumerate(header):
        alike.setdefault(plain(title), []).append(position)
    if missing := [name for name in names if plain(name) not in alike]:
        raise DataError(f"{source} has no column {', '.join(map(repr, missing[:10]))}", missing)
    positions = []
    for name in names:
        found = [i for i in alike[plain(name)] if header[i] == name] or alike[plain(name)]
        if len(found) > 1:
            raise DataError(f"{source} has {len(found)} columns called {name!r}")
        positions += found
    return positions


def _from_pandas(column: Any) -> pl.Series:
    if column.dtype.kind == "f":
        return pl.Series(column.to_numpy(dtype=f"f{max(4, column.dtype.itemsize)}", na_value=np.nan), nan_to_null=True)
    if column.dtype.kind in "iub" and not column.hasnans:
        return pl.Series(column.to_numpy())
    return pl.Series(
        [None if gap else str(cell) for cell, gap in zip(column, column.isna(), strict=True)], dtype=pl.String
    )


def _from_parquet(path: Path, names: Sequence[str]) -> Cells:
    with path.open("rb") as file:
        try:
            scan = pl.scan_parquet(file)
            positions = _positions(path, scan.collect_schema().names(), names)
            frame = scan.select(pl.nth(position).alias(str(i)) for i, position in enumerate(positions)).collect()
        except pl.exceptions.PolarsError:
            raise DataError(f"{path} is not a whole Parquet file") from None
    return Cells(str(path), frame.get_columns())


def _from_csv(path: Path, names: Sequence[str]) -> Cells:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise DataError(f"{path} is not UTF-8 text; save it as 'CSV UTF-8' or as Parquet") from None
    if not text or text.isspace():
        raise DataError(f"{path} is empty")
    separator, header, body_start = _find_header(text, names)
    positions = _positions(path, header, names)
    body, n_columns = text[body_start:], len(header)
    # One column to spare, since some programs end each row with a separator.
    own_header = separator.join(map(str, range(n_columns + 1)))
    try:
        frame = pl.read_csv(f"{own_header}\n{body}".encode(), separator=separator, infer_schema=False)
    except pl.exceptions.PolarsError:  # Its message quotes rows.
        frame = None
    n_lines = body.count("\n") + (not body.endswith("\n"))
    regular = frame is not None and (len(frame), body.count(separator)) == (n_lines, n_lines * (n_columns - 1))
    doubtful = frame is None or not regular or frame.to_series(-1).is_not_null().any()
    if doubtful and (fault := _first_fault(body, text.count("\n", 0, body_start), separator, n_columns)):
        raise DataError(f"{path}: {fault}")
    if frame is None:
        raise DataError(f"{path}: a cell has a quote inside it; put that cell in quotes and double the inner one")
    if len(header) > 1:  # With one column, a blank line is a missing value.
        frame = _without_blank_rows(frame)
    if len(frame) and plain(next(filter(None, frame.row(-1)), "")).rstrip(":") in _TOTALS:
        raise DataError(f"{path} ends with a row of totals; remove that row")
    return Cells(str(path), [frame.to_series(position) for position in positions], separator == ";")


def _without_blank_rows(frame: pl.DataFrame) -> pl.DataFrame:
    blank = pl.all().str.strip_chars().fill_null("") == ""
    if not frame.select(frame.columns[0]).select(blank.any()).item():
        return frame
    return frame.filter(~pl.all_horizontal(blank))


def _lines(text: str) -> Iterator[tuple[str, int]]:
    start = 0
    while start < len(text):
        end = text.find("\n", start) + 1 or len(text)
        yield text[start:end], end
        start = end


def _find_header(text: str, names: Sequence[str]) -> tuple[str, list[str], int]:
    """The first line and separator that show most of the wanted names, and where the next line starts."""
    wanted = set(map(plain, names))
    best: tuple[tuple[int, int], str, list[str], int] = (-1, 0), ",", [], 0
    lines = list(islice(_lines(text), _MAX_TITLE_ROWS))
    for separator in _SEPARATORS:
        reader = csv.reader((line for line, _ in lines), delimiter=separator, skipinitialspace=True)
        try:
            for row in reader:
                score = len(wanted.intersection(map(plain, row))), -reader.line_num
                if score > best[0]:
                    best = score, separator, row, lines[reader.line_num - 1][1]
        except csv.Error:
            continue
    return best[1:]


def _first_fault(body: str, header_line: int, separator: str, n_columns: int) -> str | None:
    """polars pads a short row and lets two stray quotes swallow the rows between them, without a word."""
    reader = csv.reader(io.StringIO(body), delimiter=separator, strict=True)
    line = header_line + 1
    try:
        for row in reader:
            surplus = len(row) > n_columns + 1 or any(map(str.strip, row[n_columns:]))
            if surplus or (len(row) < n_columns and any(map(str.strip, row))):
                return f"line {line} has {len(row)} cell(s), but the header has {n_columns}"
            if header_line + reader.line_num > line:
                inner_lines = (inner for cell in row for inner in cell.split("\n")[1:-1])
                if any(inner.count(separator) == n_columns - 1 for inner in inner_lines):
                    return f"line {line} opens a quote that takes in whole rows"
            line = header_line + reader.line_num + 1
    except csv.Error:
        return f"line {line} has a quote that is not closed"
    return None
