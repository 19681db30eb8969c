"""Send a source to the reader of its kind.

Each kind's module has `examine`, which finds the form and gives the batches under it, and `batches`, which follows a
settled form and raises `DataError` if the source no longer has it.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from covey_core.base.errors import DataError
from covey_core.base.limits import MAX_ROWS

from . import parquet, statistics_files, text_files, workbooks
from .cells import Cells
from .dataset import Dataset
from .form import Form, Kind
from .frames import Frame
from .totals import refusing_totals


def examine(dataset: Dataset, frame: Frame | None, known_names: Collection[str]) -> tuple[Form, Iterator[Cells]]:
    """The form as far as the source's start shows it, and the batches. Use both within `watching`."""
    if frame is not None:
        return frame.examine()
    if dataset.path is None:
        from . import databases  # SQLAlchemy is slow to import.

        return databases.examine(dataset)
    match _kind_of(dataset.path):
        case "parquet":
            return parquet.examine(dataset.path)
        case "workbook":
            return workbooks.examine(dataset.path, dataset, known_names)
        case "statistics":
            return statistics_files.examine(dataset.path, dataset)
        case _:
            return text_files.examine(dataset.path, dataset, known_names)


def fetch(dataset: Dataset, frame: Frame | None = None) -> Iterator[Cells]:
    """The batches of a settled data set. No study is known here, so every study meets the same faults."""
    form = dataset.settled_form
    with watching(dataset):
        yield from refusing_totals(dataset.source_name, form, _batches(dataset, form, frame))


def _batches(dataset: Dataset, form: Form, frame: Frame | None) -> Iterator[Cells]:
    """The batches from the reader of the form's kind."""
    if frame is not None:
        return frame.batches()
    if dataset.path is None:
        from . import databases

        return databases.batches(dataset, form)
    match form.kind:
        case "parquet":
            return parquet.batches(dataset.path, form)
        case "workbook":
            return workbooks.batches(dataset.path, form)
        case "statistics":
            return statistics_files.batches(dataset.path, form)
        case _:
            return text_files.batches(dataset.path, form)


def _kind_of(path: Path) -> Kind:
    """The kind of a file or folder, by its extension and its first bytes."""
    suffix = path.suffix.lower()
    if path.is_dir() or suffix in parquet.SUFFIXES or parquet.starts_as_parquet(path):
        return "parquet"
    if suffix in workbooks.SUFFIXES and not workbooks.is_text(path):
        return "workbook"
    return "statistics" if suffix in statistics_files.READERS else "text"


@contextmanager
def watching(dataset: Dataset) -> Iterator[None]:
    """Turn the system's errors into `DataError`, and refuse a file that is written to while it is read."""
    try:
        before = _stamp(dataset.path)
        yield
        if _stamp(dataset.path) != before:
            raise DataError(f"{dataset.path} changed while it was read; try again when it is written in full")
    except OSError as error:
        raise DataError(f"cannot read {error.filename or dataset.source_name}: {error.strerror or error}") from None


def _stamp(path: Path | None) -> tuple[int, int] | None:
    """The file's size and time of last change."""
    if path is None:
        return None
    status = path.stat()
    if not (path.is_file() or path.is_dir()):
        raise DataError(f"{path} is a pipe or a device, but a table is read twice; save it as a file")
    return status.st_size, status.st_mtime_ns


def check_row_count(dataset: Dataset, n_rows: int) -> None:
    """Refuse a table with no rows, or with too many."""
    if n_rows == 0:
        raise DataError(f"{dataset.source_name} has no rows")
    if n_rows > MAX_ROWS:
        raise DataError(f"{dataset.source_name} has more than {MAX_ROWS:,} rows")
