"""What was settled about a source, so that reading it needs no guess."""

import codecs
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from covey_core.base.documents import Document

from .limits import MAX_COLUMNS

Kind = Literal["text", "parquet", "workbook", "statistics", "query", "frame"]
Separator = Literal[",", ";", "\t", "|", " "]
DecimalMark = Literal[".", ","]
# A category's values repeat and a text's do not. Unusable are lists, bytes and the like.
ColumnType = Literal["number", "category", "text", "unusable"]


def _codec_name(name: str) -> str:
    """Python's own name for a text encoding, or a `ValueError`."""
    try:
        "".encode(name)  # Unlike a look-up, this turns down codecs that are not for text.
        b"a".decode(name, "replace")
    except (LookupError, ValueError):
        raise ValueError('is not a known encoding, such as "utf-8" or "cp1250"') from None
    return codecs.lookup(name).name.removesuffix("-sig")


Encoding = Annotated[str, AfterValidator(_codec_name)]


class Form(Document):
    """A source's form. It is stored with the data set, and holds no row."""

    kind: Kind
    made_for: str = ""  # The file's extension, or the query's digest.
    encoding: Encoding | None = None
    separator: Separator | None = None
    sheet: str | None = None
    header_line: Annotated[int, Field(ge=0)] = 0  # The line or row on which the header starts; 0 if there is none.
    header_cells: list[str] | None = None  # The header as the file has it, where that is not `columns`.
    upper_cells: list[str] | None = None  # In a header of two rows, the row above `header_line`.
    named_by_operator: bool = False
    decimal: DecimalMark = "."
    thousands: bool = False  # The other mark is known to group digits, so `1,250` is not in doubt.
    spare_cell: bool = False  # Rows may end with a separator.
    multiline: bool = False  # Quoted cells may hold line breaks.
    unterminated: bool = False  # The last line may lack its line break.
    columns: Annotated[list[str], Field(min_length=1, max_length=MAX_COLUMNS)]
    types: list[ColumnType]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if len(self.types) != len(self.columns):
            raise ValueError("a form has one type for each column")
        if self.kind == "text" and not (self.encoding and self.separator):
            raise ValueError("a text file's form has an encoding and a separator")
        return self
