"""CSV and TSV files, plain or gzipped."""

import csv
import gzip
import io
import zlib
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO

import numpy as np
import polars as pl

from covey_core.errors import DataError
from covey_core.kernels.arrays import Array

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

MAX_DECODED_BYTES = 1 << 29  # A larger file is streamed, and must be UTF-8.
_CHUNK_BYTES = 1 << 24
_MAX_ROW_BYTES = 1 << 26
_USUAL_GAPS = "NA", "?", "N/A", "NULL", "null", "n/a", "\\N", ".", "-"
_SEPARATORS = "\t;|,"  # On a tie a comma is more likely to be a decimal mark.


@dataclass(frozen=True)
class _Layout:
    separator: str
    header: list[str]
    n_lines: int  # Before the first row of data.

    @property
    def own_header(self) -> bytes:
        """With one column to spare, since some programs end each row with a separator."""
        return f"{self.separator.join(map(str, range(len(self.header) + 1)))}\n".encode()


def from_text(path: Path, dataset: Dataset, wanted: Wanted) -> Iterator[Cells]:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            yield from _parse(path, _as_utf8(file, path), dataset, wanted)  # type: ignore[arg-type]
    except (EOFError, zlib.error):
        raise DataError(f"{path} is not a whole gzip file") from None


def _as_utf8(file: IO[bytes], path: Path) -> IO[bytes]:
    size, plain_ascii = 0, True
    while size <= MAX_DECODED_BYTES and (part := file.read(1 << 18)):
        size, plain_ascii = size + len(part), plain_ascii and part.isascii() and (size > 0 or b"\n" in part)
    file.seek(0)
    if plain_ascii or size > MAX_DECODED_BYTES:
        return file
    from bs4.dammit import UnicodeDammit

    content = (UnicodeDammit(file.read(), user_encodings=["utf-8", "windows-1252"]).unicode_markup or "").encode()
    return io.BytesIO(content if b"\n" in content else content.replace(b"\r", b"\n"))


def _parse(path: Path, file: IO[bytes], dataset: Dataset, wanted: Wanted) -> Iterator[Cells]:
    first_lines = list(islice(iter(lambda: file.readline(_MAX_ROW_BYTES), b""), MAX_TITLE_ROWS))
    texts = [line.decode("utf-8-sig", "replace") for line in first_lines]
    if not any(map(str.strip, texts)):
        raise DataError(f"{path} is empty")
    if any("\0" in text for text in texts):
        raise DataError(f"{path} is not a text table; a file of another format needs that format's extension")
    layout = _find_layout(texts, dataset, wanted)
    found = positions(path, layout.header, wanted)
    file.seek(sum(map(len, first_lines[: layout.n_lines])))
    numeric, line, last_row = {found[name] for name in wanted.numeric}, layout.n_lines + 1, tuple[object, ...]()
    gap = next(
        (one for one in _USUAL_GAPS if any(f"{layout.separator}{one}{layout.separator}" in text for text in texts)),
        "NA",
    )
    for chunk in _chunks(file, layout.own_header):
        # Numbers parse fastest as numbers. One odd cell sends the rest of the file the careful way.
        mark = _sure_decimal_mark(chunk, layout.separator, dataset.decimal)
        frame = _read_chunk(chunk, layout, numeric if mark else set(), gap, mark == ",")
        if frame is None and numeric:
            frame = _read_chunk(chunk, layout, numeric := set())
        frame, places, line = _checked(path, chunk, frame, layout, line)
        if len(layout.header) > 1:  # With one column, a blank line is a missing value.
            frame, places = without_blank_rows(frame, places)
        last_row = frame.row(-1) if len(frame) else last_row
        yield Cells({name: frame.to_series(at) for name, at in found.items()}, places, "line", layout.separator == ";")
    refuse_totals_row(path, last_row)


def _sure_decimal_mark(chunk: bytes, separator: str, stated: str | None) -> str | None:
    """The mark that the file's form calls for, unless the chunk may hold numbers with the other."""
    usual = stated or ("," if separator == ";" else ".")
    if usual == ",":
        return usual if separator != "," and b"." not in chunk else None
    return usual


def _chunks(file: IO[bytes], header: bytes) -> Iterator[bytes]:
    """The header and then whole rows: a line break inside quotes is no place to stop."""
    while chunk := file.read(_CHUNK_BYTES):
        parts = [header, chunk, file.readline(_MAX_ROW_BYTES)]
        n_quotes, n_bytes = sum(part.count(b'"') for part in parts if b'"' in part), 0
        while n_quotes % 2 and n_bytes < _MAX_ROW_BYTES and (line := file.readline(_MAX_ROW_BYTES)):
            parts.append(line)
            n_quotes, n_bytes = n_quotes + line.count(b'"'), n_bytes + len(line)
        yield b"".join(parts)


def _read_chunk(
    chunk: bytes, layout: _Layout, numeric: set[int], gap: str = "", decimal_comma: bool = False
) -> pl.DataFrame | None:
    schema = {str(i): pl.Float64 if i in numeric else pl.String for i in range(len(layout.header) + 1)}
    gaps = {str(i): gap for i in numeric} or None
    try:
        return pl.read_csv(
            chunk, separator=layout.separator, schema=schema, null_values=gaps, decimal_comma=decimal_comma
        )
    except pl.exceptions.PolarsError:  # Its message quotes rows.
        return None


def _checked(
    path: Path, chunk: bytes, frame: pl.DataFrame | None, layout: _Layout, line: int
) -> tuple[pl.DataFrame, Array, int]:
    """The frame, the line on which each row starts, and the line after the chunk."""
    n_columns = len(layout.header)
    if frame is not None and frame.to_series(-1).null_count() == len(frame):
        one_line_each = b'"' not in chunk or len(frame) == _count(chunk, "\n") - chunk.endswith(b"\n")
        full = not frame.to_series(-2).null_count() or (
            b'"' not in chunk and _count(chunk, layout.separator) == n_columns + len(frame) * (n_columns - 1)
        )
        if one_line_each and full:
            return frame, line + np.arange(len(frame)), line + len(frame)
    try:
        starts = list(_row_starts(chunk.decode().partition("\n")[2], line, layout))
    except UnicodeDecodeError:
        raise DataError(f"{path} is over {MAX_DECODED_BYTES >> 20} MB, so it must be saved as UTF-8") from None
    except DataError as fault:
        raise DataError(f"{path}: {fault}") from None
    if frame is None or len(starts) != len(frame):
        raise DataError(f"{path}: a cell has a quote inside it; put that cell in quotes and double the inner one")
    return frame, np.array(starts), line + _count(chunk, "\n") - 1


def _count(chunk: bytes, letter: str) -> int:
    """Several times faster than `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord(letter)))


def _row_starts(text: str, first_line: int, layout: _Layout) -> Iterator[int]:
    """polars pads a short row and lets two stray quotes swallow the rows between them, without a word."""
    reader, n_columns = csv.reader(io.StringIO(text), delimiter=layout.separator, strict=True), len(layout.header)
    line = first_line
    try:
        for row in reader:
            surplus = len(row) > n_columns + 1 or any(map(str.strip, row[n_columns:]))
            if surplus or (len(row) < n_columns and any(map(str.strip, row))):
                raise DataError(f"line {line} has {len(row)} cell(s), but the header has {n_columns}")
            if first_line + reader.line_num > line + 1:
                inner_lines = (inner for cell in row for inner in cell.split("\n")[1:-1])
                if any(inner.count(layout.separator) == n_columns - 1 > 0 for inner in inner_lines):
                    raise DataError(f"line {line} opens a quote that takes in whole rows")
            yield line
            line = first_line + reader.line_num
    except csv.Error:
        raise DataError(f"line {line} has a quote that is not closed") from None


def _rows(lines: list[str], separator: str) -> list[tuple[list[str], int]]:
    """Each with the number of lines up to its end."""
    reader, rows = csv.reader(lines, delimiter=separator, skipinitialspace=True), []
    with suppress(csv.Error):
        for row in reader:
            rows.append((row, reader.line_num))
    return rows


def _find_layout(lines: list[str], dataset: Dataset, wanted: Wanted) -> _Layout:
    """The separator is the one that gives most rows one width."""

    def agreement(separator: str) -> tuple[int, bool]:
        widths = Counter(len(row) for row, _ in _rows(lines, separator) if len(row) > 1)
        count = widths[len(dataset.header)] if dataset.header else max(widths.values(), default=0)
        return count, separator == "," and not count

    separator = max(_SEPARATORS, key=agreement)
    rows, ends = zip(*_rows(lines, separator) or [([], 0)], strict=True)
    if header := dataset.header:  # A header row that is there after all is skipped.
        repeated = (end for row, end in zip(rows, ends, strict=True) if 2 * header_score(row, header) > len(header))
        return _Layout(separator, header, next(repeated, 0))
    number = find_header(rows, wanted, dataset.header_row and bisect_left(ends, dataset.header_row))
    return _Layout(separator, [], 0) if number is None else _Layout(separator, rows[number], ends[number])
