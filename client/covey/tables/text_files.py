"""CSV, TSV and the like, plain or gzipped."""

import codecs
import csv
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import get_args

import numpy as np

from covey_core.base.errors import DataError

from . import scanning
from .cells import Cells, SpanColumn
from .dataset import Dataset
from .decoding import detect_encoding, raw_chunks, utf8_chunks
from .form import Form, Separator
from .headers import HEAD_ROWS, Header, Row, check_header, draft_form, find_header, header_keys, trimmed
from .limits import MAX_COLUMNS, MAX_ROW_BYTES, rows_per_batch

_SEPARATORS: tuple[Separator, ...] = ("\t", ";", "|", ",")  # On a tie a comma is more likely to be a decimal mark.
_HEAD_BYTES = 2 * MAX_ROW_BYTES  # The title and the header lie within these.
_FIRST_WINDOW_BYTES = 1 << 16  # Holds the first rows of most files.
_MARKUP_STARTS = (b"<html", b"<!doctype", b"<?xml", b"<table", b"<meta", b"mime-version")
_MARKUP_BYTES = 100  # Room for blank lines before the first tag.
_QUOTING = "put that cell in quotes, and double each quote inside it"


def examine(path: Path, dataset: Dataset, known_names: Collection[str]) -> tuple[Form, Iterator[Cells]]:
    """Find the file's encoding, separator and header, and return the form and the batches under it."""
    encoding = dataset.encoding or detect_encoding(raw_chunks(path))
    with closing(utf8_chunks(path, encoding)) as chunks:
        start, raw_lines = _read_head(path, chunks)
    if b"\0" in b"".join(raw_lines[:2]):
        raise DataError(f"{path} is not a text table; a file of another format needs that format's extension")
    if start[:_MARKUP_BYTES].lstrip().lower().startswith(_MARKUP_STARTS):
        raise DataError(f"{path} is a web page or XML, not a table; open it in a spreadsheet and save it as CSV")

    lines = [line.decode(errors="replace") for line in raw_lines]
    separator = dataset.separator or _find_separator(lines, dataset)
    rows = _rows(lines, separator)
    if max((len(row.cells) for row in rows), default=0) > MAX_COLUMNS + 1:
        raise DataError(f"{path} has more than {MAX_COLUMNS:,} columns, which is the limit")
    header = find_header(path, rows, dataset, known_names, "line")
    header_line = header.row.line if header.row else 0
    data = [row for row in rows if row.line > header_line and trimmed(row.cells)]
    names = header.names if dataset.header else _names_of_all_cells(header, data, lines)
    n_with_spare = sum(len(row.cells) == len(names) + 1 and not row.cells[-1].strip() for row in data)
    form = draft_form(
        path,
        "text",
        names,
        encoding=encoding,
        separator=separator,
        spare_cell=separator == " " or 2 * n_with_spare > len(data),
        multiline=True,
        unterminated=True,
        **header_keys(replace(header, names=names), dataset),
    )
    return form, batches(path, form)


def _read_head(path: Path, chunks: Iterator[bytes]) -> tuple[bytes, list[bytes]]:
    """The bytes taken from `chunks`, without a byte-order mark, and the first whole lines among them."""
    start = b""
    for chunk in chunks:
        start += chunk
        if len(start) > _HEAD_BYTES:
            break
    start = start.removeprefix(codecs.BOM_UTF8)
    # Growing the window spares a file of short lines from being split into a million.
    size = _FIRST_WINDOW_BYTES
    while True:
        lines = start[:size].splitlines(keepends=True)
        if len(lines) > HEAD_ROWS or size >= min(len(start), _HEAD_BYTES):
            break
        size *= 2
    for number, line in enumerate(lines[:HEAD_ROWS], 1):
        if len(line) > MAX_ROW_BYTES:
            raise _too_long(path, number)
    if size < len(start):  # The window may have cut its last line short.
        lines = lines[:-1]
    return start, lines[:HEAD_ROWS]


def _rows(lines: list[str], separator: str) -> list[Row]:
    """Split the file's first lines into rows of cells."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows: list[Row] = []
    line = 1
    with suppress(csv.Error):  # A very long cell ends the head early, and `split_rows` judges it.
        for cells in reader:
            rows.append(Row(line, cells))
            line = reader.line_num + 1
    return rows


def _find_separator(lines: list[str], dataset: Dataset) -> Separator:
    """The separator that gives most rows one width."""

    def n_agreeing(separator: Separator) -> int:
        rows = _rows([line.strip() + "\n" for line in lines] if separator == " " else lines, separator)
        widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
        if dataset.header:
            return widths[len(dataset.header)] + widths[len(dataset.header) + 1]
        return max(widths.values(), default=0)

    agreeing = {separator: n_agreeing(separator) for separator in get_args(Separator)}
    best = max(_SEPARATORS, key=agreeing.__getitem__)
    n_filled = sum(bool(line.strip()) for line in lines)
    # Spaces are in every title and in many cells, so they separate only where nothing else does.
    spaces_fit_most = 2 * agreeing[" "] > n_filled
    others_fit_few = 4 * agreeing[best] < n_filled
    if spaces_fit_most and others_fit_few:
        return " "
    return best if agreeing[best] else ","


def _names_of_all_cells(header: Header, data: list[Row], lines: list[str]) -> list[str]:
    """The header's names, with a blank one for each column of the data that it leaves unnamed."""
    names = header.names
    if not data or header.row is None:
        return names
    width = Counter(len(row.cells) for row in data).most_common(1)[0][0]
    if width <= len(header.row.cells):
        return names + [""] * (width - len(names))
    # R writes each row's name first, in quotes or as its number, and gives that column no name.
    row_names = [row.cells[0] for row in data]
    are_numbers = len(data) > 2 and row_names == [str(number + 1) for number in range(len(data))]
    are_quoted = all(lines[row.line - 1].startswith('"') for row in data) and len(set(row_names)) == len(data)
    has_extra_column = width == len(names) + 1 and any(row.cells[-1].strip() for row in data)
    if has_extra_column and (are_numbers or are_quoted):
        return ["", *names]
    return names


def batches(path: Path, form: Form) -> Iterator[Cells]:
    """The file's rows under a settled form, a batch at a time."""
    with closing(utf8_chunks(path, form.encoding or "")) as chunks:
        start, raw_lines = _read_head(path, chunks)
        n_lines = _check_header(path, form, raw_lines)
        n_bytes = sum(map(len, raw_lines[:n_lines]))
        yield from _split(path, form, chain([start[n_bytes:]], chunks), n_lines + 1)


def _check_header(path: Path, form: Form, raw_lines: list[bytes]) -> int:
    """Refuse a file whose header is not the form's, and return the number of lines before the data."""

    def row_at(line: int) -> tuple[list[str], int]:
        """The cells of the row that starts on this line, and the line on which it ends."""
        texts = (raw.decode(errors="replace") for raw in raw_lines[line - 1 :])
        reader = csv.reader(texts, delimiter=form.separator or "", skipinitialspace=True)
        cells: list[str] = []
        with suppress(csv.Error):
            cells = next(reader, [])
        return cells, line - 1 + reader.line_num

    check_header(path, form, lambda line: row_at(line)[0])
    return row_at(form.header_line)[1] if form.header_line else 0


def _whole_lines(path: Path, form: Form, chunks: Iterator[bytes]) -> Iterator[tuple[bytes, bool]]:
    """The chunks, cut after line breaks, and whether a break had to be added to the last line."""
    rest = b""
    for chunk in chunks:
        text = rest + chunk
        # A return at the very end may be the first half of a line break.
        end = max(text.rfind(b"\n"), text.rfind(b"\r", 0, -1)) + 1
        rest = text[end:]
        yield text[:end], False
        if len(rest) > MAX_ROW_BYTES:
            raise _too_long(path, None)
    if rest.strip(b" \t\r\x1a"):  # DOS ends a file with the last of these.
        unterminated = not rest.endswith(b"\r")
        if unterminated and not form.unterminated:
            raise DataError(
                f"{path} ends within a line, so it may be half-written; if it is whole, end it with a line break"
            )
        yield rest + b"\n", unterminated


def _split(path: Path, form: Form, chunks: Iterator[bytes], line: int) -> Iterator[Cells]:
    """Split the data's bytes into batches of cells. `line` is the number of their first line in the file."""
    n_columns = len(form.columns)
    separator = ord(form.separator or "")
    pending = b""  # The start of a row that has a line break inside quotes.
    for text, unterminated in _whole_lines(path, form, chunks):
        if b"\0" in text:
            before_zero = pending + text[: text.index(b"\0")]
            number = line + before_zero.count(b"\n")
            raise DataError(f"{path}: line {number} has zero bytes, so the file is damaged or half-written")
        data = np.frombuffer(pending + text, np.uint8)
        while len(data):
            capacity = min(rows_per_batch(n_columns), len(data) // n_columns + 1)
            starts, ends = np.empty((2, n_columns, capacity), np.int32)
            lines = np.empty(capacity, np.int64)
            n_rows, n_bytes, n_lines, fault, n_cells, multiline = scanning.split_rows(
                data, separator, int(form.spare_cell), form.multiline, starts, ends, lines
            )
            if fault != scanning.FINE:
                raise _fault(path, form, fault, line + n_lines, n_cells)
            if n_rows:
                row_bytes = ends[-1, :n_rows] - starts[0, :n_rows]
                too_long = np.flatnonzero(row_bytes > MAX_ROW_BYTES)
                if len(too_long):
                    raise _too_long(path, line + lines[too_long[0]])
                columns = [SpanColumn(data, starts[at, :n_rows], ends[at, :n_rows]) for at in range(n_columns)]
                yield Cells(columns, line + lines[:n_rows], "line", multiline, unterminated)
            line += n_lines
            data = data[n_bytes:]
            if n_rows < capacity:
                break
        pending = data.tobytes()
        if len(pending) > MAX_ROW_BYTES:
            break
    if pending:
        raise _fault(path, form, scanning.OPEN_QUOTE, line, 0)


def _fault(path: Path, form: Form, fault: int, line: int, n_cells: int) -> DataError:
    """The error for the reason why `split_rows` stopped."""
    if fault == scanning.RAGGED:
        return DataError(
            f"{path}: line {line} has {n_cells} cell(s), but the header has {len(form.columns)}; "
            f"mend or remove that line, and put any cell that holds {form.separator!r} in quotes"
        )
    if fault == scanning.SWALLOWED_ROWS:
        return DataError(f"{path}: line {line} opens a quote that takes in whole rows; {_QUOTING}")
    message = f"{path}: line {line} has a quote that is not closed; {_QUOTING}"
    if not form.multiline:
        message += ". If the cell is meant to hold a line break, `covey site check` settles the form afresh"
    return DataError(message)


def _too_long(path: Path, line: int | None) -> DataError:
    which = "a line" if line is None else f"line {line}"
    return DataError(f"{path}: {which} is longer than {MAX_ROW_BYTES >> 20} MB, which is the limit")
