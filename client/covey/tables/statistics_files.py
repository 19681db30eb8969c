"""The files of SPSS, Stata and SAS. They need the `formats` extra."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from covey_core.base.errors import DataError

from .capped import load_capped
from .cells import Cells, column_of, is_usable
from .columns import listed
from .dataset import Dataset
from .decoding import detect_encoding
from .form import Form
from .headers import changed, draft_form
from .loaders import Variables, load_variables

READERS = {
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".dta": "read_dta",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}
# pyreadstat gives up on a whole file at one undecodable byte. In this encoding every byte is a letter, so each text
# can be taken back to its bytes and decoded by itself.
_BYTE_FOR_BYTE = "ISO-8859-1"
_TRANSPORT_RECORD_BYTES = 80


def examine(path: Path, dataset: Dataset) -> tuple[Form, Iterator[Cells]]:
    """The file's form, and its batches under that form."""
    encoding = dataset.encoding
    is_transport = path.suffix.lower() == ".xpt"  # The one format that does not state its encoding.
    variables = _load(path, as_bytes=is_transport or encoding is not None)
    if is_transport and encoding is None:
        texts = (column.str.join(" ").item() for column in variables.frame if column.dtype == pl.String)
        encoding = detect_encoding(text.encode(_BYTE_FOR_BYTE) for text in texts)
    variables = _decoded(variables, encoding)
    unusable = [position for position, dtype in enumerate(variables.frame.dtypes) if not is_usable(dtype)]
    form = draft_form(path, "statistics", variables.frame.columns, unusable, encoding=encoding)
    return form, _cells(path, variables, form)


def batches(path: Path, form: Form) -> Iterator[Cells]:
    """The file's rows under a settled form, as one batch."""
    variables = _load(path, as_bytes=form.encoding is not None)
    return _cells(path, _decoded(variables, form.encoding), form)


def _load(path: Path, *, as_bytes: bool) -> Variables:
    """Load the whole file. With `as_bytes` its texts are left for `_decoded`."""
    suffix = path.suffix.lower()
    # A transport file does not say how many rows it has, so only its length shows that it was cut.
    if suffix == ".xpt" and path.stat().st_size % _TRANSPORT_RECORD_BYTES:
        raise DataError(f"{path} is not a whole .xpt file")
    encoding = _BYTE_FOR_BYTE if as_bytes else None
    return load_capped(load_variables, path, READERS[suffix], encoding, advice="save it as CSV or Parquet")


def _decoded(variables: Variables, encoding: str | None) -> Variables:
    """Decode the texts that were loaded byte for byte. With no encoding, they are decoded already."""
    if encoding is None:
        return variables

    def decode(text: str) -> str:
        return text.encode(_BYTE_FOR_BYTE, "replace").decode(encoding, "replace")

    def decode_column(column: pl.Series) -> pl.Series:
        if column.dtype == pl.String:
            column = pl.Series(column.name, [cell and decode(cell) for cell in column], dtype=pl.String)
        return column.alias(decode(column.name))

    def decode_labels(labels: dict[Any, str]) -> dict[Any, str]:
        return {decode(code) if isinstance(code, str) else code: decode(text) for code, text in labels.items()}

    labels = {decode(name): decode_labels(own) for name, own in variables.labels.items()}
    return Variables(pl.DataFrame([decode_column(column) for column in variables.frame]), labels)


def _cells(path: Path, variables: Variables, form: Form) -> Iterator[Cells]:
    """The loaded rows as one batch, with their values' labels. The columns must be the form's."""
    frame = variables.frame
    if frame.columns != form.columns:
        raise changed(path, f"its columns are now {listed(frame.columns)}")
    columns = [column_of(series) for series in frame]
    for name, column in zip(frame.columns, columns, strict=True):
        column.labels = variables.labels.get(name, {})
    if len(frame):
        yield Cells(columns, range(1, len(frame) + 1))
