"""A batch of a table's cells, as every kind of source hands it over.

A column offers its cells as text, as numbers and as distinct values. Each view is made once, however many of a
study's names lead to the column, and none depends on the study.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar, cast

import numpy as np
import polars as pl

from covey_core.base.arrays import Array, Floats
from covey_core.kernels.cpu.pool import map_shares

from .columns import spelling
from .notation import parse_number
from .scanning import BLANK, OTHER, WHOLE, join_cells, scan_numbers, widen

# Libraries take short cuts where a batch has no null, nothing but ASCII, or no cells at all. One patient's cell could
# then change the time of a whole batch. So each such step gets one more cell that closes the short cut.
WIDE_LETTER = "\U0001f600"
_LARGEST_EXACT_WHOLE = 2**53

T = TypeVar("T")


class _view(Generic[T]):
    """A property that is worked out once per column.

    In Python 3.11, the lock of `functools.cached_property` would let only one column at a time be parsed.
    """

    def __init__(self, make: Callable[[Any], T]) -> None:
        self._make = make

    def __get__(self, column: object, owner: object = None) -> T:
        if column is None:
            return cast("T", self)
        value = vars(column)[self._make.__name__] = self._make(column)
        return value


class Cell(NamedTuple):
    """One distinct value of a column."""

    text: str
    spelling: str
    number: float  # NaN if it is not one.
    stored_as_number: bool = False  # Then its spelling was the program's choice, and says nothing.

    @classmethod
    def of(cls, text: str, stored_as_number: bool = False) -> "Cell":
        """A cell from its text. A limit such as `>90` does not count as a number here."""
        parsed = parse_number(text)
        number = math.nan if parsed.censored else parsed.value
        return cls(text.strip(), spelling(text), number, stored_as_number)


class Scanned(NamedTuple):
    """A column's plain numbers, as `scan_numbers` gives them. Each array has an entry per row."""

    values: Floats
    shapes: Array


@dataclass(frozen=True)
class Numbers:
    """A column as numbers, with a lone mark taken as the decimal mark."""

    values: Floats
    shapes: Array  # Per row. `OTHER` is a cell that is neither a number nor missing.
    censored_rows: Array
    other_rows: Array  # The rows whose cells are not plain numbers.
    other_codes: Array  # For each of those rows, a position in `other_spellings`.
    other_spellings: list[str]


class Column(ABC):
    """One column of a batch."""

    n_rows: int
    labels: Mapping[float | str, str] = {}  # What its codes mean, in a statistics file.

    @abstractmethod
    def text_at(self, rows: Array) -> pl.Series:
        """These rows' cells as text. An empty cell is an empty text, not a null."""

    def list_at(self, rows: Array) -> list[str]:
        """These rows' cells as a list of texts."""
        return self.text_at(rows).to_list()

    @abstractmethod
    def _scan(self) -> Scanned:
        """Work out `scanned`."""

    @property
    def stored_as_number(self) -> Array:
        """Per row: the source has a number there, and not a text."""
        return np.zeros(self.n_rows, bool)

    @_view
    def scanned(self) -> Scanned:
        """The values and shapes of the plain numbers, as `scan_numbers` gives them."""
        return self._scan()

    @_view
    def text(self) -> pl.Series:
        """Every cell as text."""
        return self.text_at(np.arange(self.n_rows))

    @_view
    def numbers(self) -> Numbers:
        """Every cell as a number. Python parses the long and the odd ones, which the scan leaves out."""
        values = self.scanned.values.copy()
        shapes = self.scanned.shapes.copy()
        long_rows = np.flatnonzero(np.isnan(values) & (shapes != BLANK) & (shapes != OTHER))
        values[long_rows] = [float(text.replace(",", ".")) for text in self.list_at(long_rows)]

        rows = np.flatnonzero(shapes == OTHER)
        texts = self.list_at(rows)
        distinct = {text: code for code, text in enumerate(dict.fromkeys([*texts, WIDE_LETTER]))}
        codes = np.fromiter(map(distinct.__getitem__, texts), np.int64, len(texts))
        parsed = [parse_number(text) for text in distinct]
        values[rows] = np.array([one.value for one in parsed])[codes]
        shapes[rows] = np.array([one.shape for one in parsed])[codes]
        censored = np.array([one.censored for one in parsed])[codes]
        return Numbers(values, shapes, rows[censored], rows, codes, [spelling(cell) for cell in distinct])

    @_view
    def distinct(self) -> tuple[list[Cell], Array]:
        """The distinct cells, and each row's position among them."""
        texts, codes = _factorize(self.text)
        as_text = [Cell.of(text) for text in texts]
        as_number = [cell._replace(stored_as_number=True) for cell in as_text]
        # A product and not a choice, so that the time does not tell how the two kinds of cell are mixed.
        skipped = len(texts) * self.stored_as_number
        return as_text + as_number, codes + skipped


class SpanColumn(Column):
    """A column of a text file: where each cell lies in the file's bytes."""

    def __init__(self, data: Array, starts: Array, ends: Array) -> None:
        self.n_rows = len(starts)
        self._data = data
        self._starts = starts
        self._ends = ends

    def _joined(self, rows: Array) -> str:
        """These cells after a spare one, each with a zero after it. A wrong byte spoils only its own letter."""
        starts = self._starts[rows]
        ends = self._ends[rows]
        joined = np.empty(int((ends - starts).sum()) + len(rows), np.uint8)
        length = join_cells(self._data, starts, ends, joined)
        spare = f"{WIDE_LETTER}\0".encode()
        return (spare + joined[:length].tobytes()).decode(errors="replace")

    def text_at(self, rows: Array) -> pl.Series:
        cells: pl.Series = pl.Series([self._joined(rows)]).str.split("\0")[0]
        return cells[1:-1]

    def list_at(self, rows: Array) -> list[str]:
        # Not by way of `text_at`: a call into polars for each column would cost a wide table more than its cells do.
        return self._joined(rows).split("\0")[1:-1]

    def _scan(self) -> Scanned:
        return _scan_spans(self._data, self._starts, self._ends)


class TextColumn(Column):
    """A column of texts, of which a workbook or a database may store any as a number."""

    def __init__(self, text: pl.Series, stored: pl.Series | None = None) -> None:
        self.n_rows = len(text)
        self._text = _with_cell(text, None).fill_null("")[:-1]
        self._stored = np.full(self.n_rows, np.nan) if stored is None else _as_floats(stored)

    def text_at(self, rows: Array) -> pl.Series:
        return _gather_with_cell(self._text, rows, "")[:-1]

    @property
    def stored_as_number(self) -> Array:
        return ~np.isnan(self._stored)

    def _scan(self) -> Scanned:
        lengths = self._text.str.len_bytes().to_numpy().astype(np.int64)
        ends = np.cumsum(lengths)
        data = np.frombuffer(self._text.str.join("").cast(pl.Binary).item(), np.uint8)
        values, shapes = _scan_spans(data, ends - lengths, ends)
        stored = self.stored_as_number
        values = np.where(stored, self._stored, values)
        shapes = np.where(stored, np.uint8(WHOLE), shapes)
        return Scanned(values, shapes)


class NumberColumn(Column):
    """A column whose type is a number or a truth value."""

    def __init__(self, series: pl.Series) -> None:
        self.n_rows = len(series)
        self._series = series

    def text_at(self, rows: Array) -> pl.Series:
        numbers = _gather_with_cell(self._series, rows, None)
        return number_texts(numbers).fill_null("")[:-1]

    @property
    def stored_as_number(self) -> Array:
        return np.ones(self.n_rows, bool)

    def _scan(self) -> Scanned:
        if self._series.dtype == pl.Float32:
            values = np.empty(self.n_rows)
            widen(_with_cell(self._series, None).to_numpy(writable=True)[:-1], values)
        else:
            values = _as_floats(self._series)
        shapes = np.where(np.isnan(values), np.uint8(BLANK), np.uint8(WHOLE))
        return Scanned(values, shapes)

    @_view
    def numbers(self) -> Numbers:
        no_rows = np.zeros(0, np.int64)
        return Numbers(*self.scanned, no_rows, no_rows, no_rows, [])


@dataclass(frozen=True)
class Cells:
    """A batch of rows, with every column of the table in the form's order."""

    columns: Sequence[Column]
    places: Array | range  # Per row, its number as the operator would look it up.
    unit: str = "row"
    multiline: bool = False  # As in `Form`, for these rows.
    unterminated: bool = False

    def place(self, row: int) -> str:
        """A row's place for a message, such as `line 12`."""
        return f"{self.unit} {self.places[row]}"

    def parse_numbers(self, positions: Iterable[int]) -> None:
        """Make these columns' `numbers` on all cores."""
        columns = [self.columns[position] for position in sorted(set(positions))]
        map_shares(lambda some: [column.numbers for column in some], columns)


def is_usable(dtype: pl.DataType) -> bool:
    """Whether a study can read a column of this type."""
    return not (dtype.is_nested() or dtype in (pl.Binary, pl.Object, pl.Duration) or isinstance(dtype, pl.Extension))


def column_of(series: pl.Series) -> Column:
    """A typed column of a file or a frame. Bytes become hexadecimal text, so that they can name a person."""
    if isinstance(series.dtype, pl.Extension):
        series = series.ext.storage()
    if series.dtype.is_numeric() or series.dtype == pl.Boolean:
        return NumberColumn(series)
    if series.dtype == pl.Binary:
        return TextColumn(series.bin.encode("hex"))
    if series.dtype == pl.Object:
        return TextColumn(pl.Series([text_of(cell) for cell in series], dtype=pl.String))
    if not is_usable(series.dtype):
        return TextColumn(pl.repeat(None, len(series), dtype=pl.String, eager=True))
    return TextColumn(series.cast(pl.String))


def text_of(cell: object) -> str | None:
    """A Python object from a database or a frame, as a cell's text."""
    if cell is None:
        return None
    if isinstance(cell, bytes | bytearray | memoryview):
        return cell.hex()
    if isinstance(cell, float) and cell.is_integer() and abs(cell) <= _LARGEST_EXACT_WHOLE:
        return str(int(cell))
    return str(cell)


def number_texts(series: pl.Series) -> pl.Series:
    """Numbers as text. A whole number has no `.0`, since many files can store an identifier only as a float."""
    return series.cast(pl.String).str.strip_suffix(".0")


def _with_cell(series: pl.Series, cell: str | None) -> pl.Series:
    """The series with a spare `cell` at its end, which closes a library's short cut. See `WIDE_LETTER`."""
    return pl.concat([series, pl.Series(series.name, [cell], dtype=series.dtype)])


def _gather_with_cell(series: pl.Series, rows: Array, cell: str | None) -> pl.Series:
    """These rows' cells, and a spare `cell` after them."""
    return _with_cell(series, cell).gather(np.append(rows, len(series)))


def _as_floats(series: pl.Series) -> Floats:
    """The series as float64, with NaN for a null."""
    return _with_cell(series.cast(pl.Float64), None).to_numpy()[:-1]


def _factorize(text: pl.Series) -> tuple[list[str], Array]:
    """The distinct texts, and each cell's position among them."""
    text = pl.concat([text.alias("cell"), pl.Series("cell", ["", WIDE_LETTER])], rechunk=True)
    distinct = text.unique()
    codes = text.cast(pl.Enum(distinct)).to_physical().cast(pl.Int64)
    return distinct.to_list(), codes.to_numpy()[:-2]


def _scan_spans(data: Array, starts: Array, ends: Array) -> Scanned:
    """Scan the cells that lie between `starts` and `ends` in the bytes `data`."""
    values = np.empty(len(starts))
    shapes = np.empty(len(starts), np.uint8)
    scan_numbers(data, starts, ends, values, shapes)
    return Scanned(values, shapes)
