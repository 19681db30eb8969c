"""Parquet: one file, or a folder of them. It is read in partitions of bounded size."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from covey_core.base.errors import DataError
from covey_core.base.limits import MAX_ROWS

from .cells import Cells, column_of, is_usable
from .columns import listed
from .form import Form
from .headers import changed, draft_form
from .limits import rows_per_batch

SUFFIXES = (".parquet", ".pq", ".parq")
_NOTES = (".md", ".txt", ".json", ".crc", ".yaml", ".yml", ".toml", ".log", ".html", ".pdf", ".sql")
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
# Such a table's folder also holds deleted and outdated rows, and only its log says which files are live.
_TABLE_LOGS = {
    "_delta_log": "a Delta Lake table",
    ".hoodie": "a Hudi table",
    "metadata/*.metadata.json*": "an Iceberg table",
    "_spark_metadata": "the output of a Spark stream",
}
# Real tables hold under 100 cells per byte. Small files may hold any number up to the second figure.
_MAX_CELLS_PER_BYTE = 1_000
_HARMLESS_CELLS = 50_000_000


@dataclass(frozen=True)
class Partition:
    """Some rows of one file."""

    file: Path
    in_folder: bool  # Then folders such as `ward=icu` are columns too.
    start: int = 0
    length: int = 0

    @contextmanager
    def _scanned(self) -> Iterator[pl.LazyFrame]:
        """A lazy scan of the file, with its folders' columns. Any error within the block becomes a `DataError`."""
        try:
            self.file.open("rb").close()  # For the system's own message.
            scan = pl.scan_parquet(self.file, glob=False, hive_partitioning=False)
            own = scan.collect_schema()
            named = {name: text for name, text in self._folder_values().items() if name not in own}
            yield scan.with_columns(pl.lit(text, pl.String).alias(name) for name, text in named.items())
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
            raise DataError(f"{self.file} is not a whole Parquet file") from None
        except OSError as error:
            raise DataError(f"cannot read {self.file}: {error.strerror or 'it is not a whole Parquet file'}") from None

    def _folder_values(self) -> dict[str, str | None]:
        """The columns that the file's folders name, with their values.

        They stay text, since polars would guess a type for each folder, and turn `0389` into 389.
        """
        if not self.in_folder:
            return {}
        pairs = (part.partition("=") for part in self.file.parent.parts if "=" in part[1:])
        return {unquote(name): None if text == _NO_VALUE else unquote(text) for name, _, text in pairs}

    def outline(self) -> tuple[pl.Schema, int]:
        """The whole file's columns and its number of rows."""
        with self._scanned() as scan:
            return scan.collect_schema(), int(scan.select(pl.len()).collect().item())

    def read(self, form: Form) -> Cells:
        """Read these rows as a batch.

        Every column is read, so that a damaged one is a fault for every study, and not only for some.
        """
        with self._scanned() as scan:
            frame = scan.slice(self.start, self.length).collect()
        _check_columns(self.file, frame.schema, form)
        if len(frame) != self.length:
            raise DataError(f"{self.file} changed while it was read; try again when it is written in full")
        places = range(self.start + 1, self.start + self.length + 1)
        unit = f"{self.file.name}, row" if self.in_folder else "row"
        return Cells([column_of(frame.get_column(name)) for name in form.columns], places, unit)


def starts_as_parquet(path: Path) -> bool:
    """Whether the file's first bytes are Parquet's, whatever its name."""
    with path.open("rb") as file:
        magic = file.read(4)
        next_byte = file.read(1)
    return magic == b"PAR1" and next_byte < b" "  # A text file's first column could be the gene PAR1.


def outline(path: Path) -> Form:
    """The form as the first file shows it."""
    schema, _ = Partition(_files(path)[0], path.is_dir()).outline()
    unusable = [position for position, dtype in enumerate(schema.dtypes()) if not is_usable(dtype)]
    return draft_form(path, "parquet", schema.names(), unusable)


def examine(path: Path) -> tuple[Form, Iterator[Cells]]:
    """The table's form, and its batches under that form."""
    form = outline(path)
    return form, batches(path, form)


def batches(path: Path, form: Form) -> Iterator[Cells]:
    """The table's rows under a settled form, a partition at a time."""
    for partition in partitions(path, form):
        yield partition.read(form)


def partitions(path: Path, form: Form) -> list[Partition]:
    """Divide the table's rows into partitions, in the order of the files' paths."""
    in_folder = path.is_dir()
    step = rows_per_batch(len(form.columns))
    found = []
    for file in _files(path):
        schema, n_rows = Partition(file, in_folder).outline()
        _check_columns(file, schema, form)
        max_cells = max(_HARMLESS_CELLS, _MAX_CELLS_PER_BYTE * file.stat().st_size)
        if n_rows > MAX_ROWS or n_rows * len(schema) > max_cells:
            raise DataError(
                f"{file} claims {n_rows:,} rows; the limits are {MAX_ROWS:,} rows, "
                f"and {_MAX_CELLS_PER_BYTE:,} cells for each byte of a file"
            )
        found += [Partition(file, in_folder, start, min(step, n_rows - start)) for start in range(0, n_rows, step)]
    return found


def _check_columns(file: Path, schema: pl.Schema, form: Form) -> None:
    """Refuse a file whose columns are not the form's."""
    if differing := sorted(set(schema) ^ set(form.columns)):
        raise changed(file, f"it differs in column {listed(differing)}, and all of a table's files need the same")
    for name, kind in zip(form.columns, form.types, strict=True):
        if kind != "unusable" and not is_usable(schema[name]):
            raise changed(file, f"column {name!r} holds {schema[name]} values, not numbers or text")


def _files(path: Path) -> list[Path]:
    """The table's files, sorted by path."""
    if not path.is_dir():
        return [path]
    # A table's log may also lie above the folder: beyond its `column=value` folders, or beside Iceberg's `data`.
    folder = path.resolve()
    while ("=" in folder.name or folder.name == "data") and folder != folder.parent:
        folder = folder.parent
        _refuse_logged_table(folder)
    try:
        files = sorted(_walk(path, set()))
    except OSError as error:
        raise DataError(f"cannot read {error.filename}: {error.strerror}") from None
    if not files:
        raise DataError(f"{path} is a folder without Parquet files")
    return files


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """Every part, with or without an extension. Any other file that could hold rows is a fault."""
    if folder.resolve() in seen:
        raise DataError(f"{folder} is a link to a folder that is read already; remove the link")
    seen.add(folder.resolve())
    _refuse_logged_table(folder)
    for name in os.listdir(folder):  # noqa: PTH208  Unlike globbing, it does not pass over a forbidden folder.
        entry = folder / name
        if name == "_temporary" and any(one.is_file() for one in entry.rglob("*")):
            raise DataError(f"{folder} is still being written, since it has files in _temporary")
        if name[0] in "._" and "=" not in name:  # Other programs' bookkeeping.
            continue
        if entry.is_dir():
            yield from _walk(entry, seen)
        elif entry.suffix.lower() in SUFFIXES or (entry.is_file() and starts_as_parquet(entry)):
            yield entry
        elif entry.suffix.lower() not in _NOTES and not name.upper().startswith(("README", "LICEN", "MANIFEST")):
            raise DataError(f"{entry} is not a whole Parquet file; move it out of the table's folder")


def _refuse_logged_table(folder: Path) -> None:
    """Refuse the folder of a table whose log alone says which files are live."""
    for pattern, kind in _TABLE_LOGS.items():
        if any(folder.glob(pattern)):
            raise DataError(
                f"{folder} is {kind}, whose files also hold deleted and outdated rows; "
                "export its current rows to plain Parquet files, or read it by a SQL query"
            )
