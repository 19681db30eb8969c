"""Settle a data set's form, and answer from it. No study has a say in how a source is read."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import chain

import numpy as np

from covey_core.base.errors import DataError
from covey_core.design.study import Study

from . import formats
from .cells import Cells, Column, NumberColumn
from .columns import ColumnFinder, listed
from .dataset import Dataset
from .decimals import MarkEvidence
from .form import ColumnType, Form
from .frames import Frame
from .matching import hint_for, match_columns, problem_with
from .notation import parse_number
from .people import no_person_error, people_in
from .scanning import BLANK, OTHER
from .totals import refusing_totals

_TYPE_ROWS = 1_000  # A column's type is judged on this many of its first cells that are not blank.
_KIND_NAMES = {
    "text": "a text file",
    "parquet": "Parquet",
    "workbook": "a workbook",
    "statistics": "a statistics program's file",
    "query": "a SQL query",
    "frame": "a data frame",
}
_SEPARATOR_NAMES = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces"}


@dataclass(frozen=True)
class Findings:
    """What one batch adds to a form."""

    n_rows: int
    has_person: bool
    multiline: bool
    unterminated: bool
    marks: MarkEvidence


def settle(dataset: Dataset, *, frame: Frame | None = None, known_names: Collection[str] = ()) -> Dataset:
    """The data set with its form, found afresh. The whole source is checked, and any fault is a `DataError`.

    `known_names` help to find a header that cannot be told otherwise. They must come from someone who holds the
    table, and never from a study that waits at a site.
    """
    if frame is None and not (dataset.path or dataset.url):
        raise DataError("a data set needs a path, or else a url and a query")
    mapped = [own.source or name for name, own in dataset.columns.items()]
    names = [name for name in (*known_names, *mapped, dataset.person, dataset.id) if name]
    with formats.watching(dataset):
        form, batches = formats.examine(dataset, frame, names)
        first = next(batches, None)
        if first is None:
            raise DataError(f"{dataset.source_name} has no rows")
        form = with_types(dataset, form, first)
        checked = refusing_totals(dataset.source_name, form, chain([first], batches))
        settled = conclude(dataset, form, (inspect(dataset, form, cells) for cells in checked))
    # A row of totals may add up only now that `3.130` is known to be 3130.
    if settled.settled_form.thousands and form.kind in ("text", "workbook"):
        for _ in formats.fetch(settled, frame):
            pass
    return settled


def with_types(dataset: Dataset, form: Form, first: Cells) -> Form:
    """The form with its columns' types, judged on the first batch. It must have the data set's own columns."""
    finder = ColumnFinder(form.columns)
    for key, title in (("person", dataset.person), ("id", dataset.id)):
        if not title:
            continue
        positions = finder.matches(title)
        if problem := problem_with(title, positions):
            hint = "" if positions else hint_for(title, form)
            raise DataError(f"{dataset.source_name} {problem}, which is the data set's `{key}`{hint}")
    types = [old if old == "unusable" else _type_of(one) for old, one in zip(form.types, first.columns, strict=True)]
    return form.replace(types=types)


def _type_of(column: Column) -> ColumnType:
    """A column's type: a number if at least half its cells are, else a text if most differ, else a category."""
    if isinstance(column, NumberColumn):
        return "number"
    rows = np.flatnonzero(column.scanned.shapes != BLANK)[:_TYPE_ROWS]
    shapes = column.scanned.shapes[rows]
    unplain = shapes == OTHER
    texts = column.list_at(rows[unplain])
    shapes[unplain] = [parse_number(text).shape for text in texts]
    n_words = np.count_nonzero(shapes == OTHER)
    n_filled = np.count_nonzero(shapes != BLANK)
    if n_filled > 0 and 2 * n_words <= n_filled:
        return "number"
    # Names and identifiers repeat a little, or as often as a person has rows.
    n_distinct = len(set(column.list_at(rows)))
    return "text" if 2 * n_distinct > len(rows) else "category"


def inspect(dataset: Dataset, form: Form, cells: Cells) -> Findings:
    """Gather what one batch shows about the form."""
    finder = ColumnFinder(form.columns)
    has_person = True
    if dataset.person:
        person_column = cells.columns[finder.matches(dataset.person)[0]]
        has_person = (people_in(person_column, dataset) != "").any()
    identifiers = [finder.matches(name)[0] for name in (dataset.person, dataset.id) if name]
    marks = MarkEvidence.of(cells, form, ignored=identifiers)
    return Findings(len(cells.places), has_person, cells.multiline, cells.unterminated, marks)


def conclude(dataset: Dataset, form: Form, batches: Iterable[Findings]) -> Dataset:
    """The settled data set, from the findings of all its batches in order."""
    findings = list(batches)
    formats.check_row_count(dataset, sum(one.n_rows for one in findings))
    if not any(one.has_person for one in findings):
        raise no_person_error(dataset)
    if dataset.decimal:
        decimal = dataset.decimal
        thousands = True
    else:
        evidence = MarkEvidence.merged([one.marks for one in findings])
        decimal, thousands = evidence.decide(dataset.source_name, form)
    form = form.replace(
        made_for=dataset.form_key,
        decimal=decimal,
        thousands=thousands,
        multiline=any(one.multiline for one in findings),
        unterminated=any(one.unterminated for one in findings),
    )
    return dataset.replace(form=form)


def describe_form(dataset: Dataset) -> list[str]:
    """A settled data set's form, in a few lines for its operator."""
    form = dataset.settled_form
    parts = [f"Read as {_KIND_NAMES[form.kind]}"]
    if form.sheet is not None:
        parts.append(f"sheet {form.sheet!r}")
    if form.encoding:
        parts.append(f"encoding {form.encoding}")
    if form.separator:
        parts.append(f"separated by {_SEPARATOR_NAMES[form.separator]}")
    parts.append("decimal point" if form.decimal == "." else "decimal comma")
    lines = [", ".join(parts) + "."]

    unit = "line" if form.kind == "text" else "row"
    if form.named_by_operator:
        skipped = f"the data starts after {unit} {form.header_line}" if form.header_line else "it has no header"
        lines.append(f"The columns are named by `header`, and {skipped}.")
    elif form.header_line:
        lines.append(f"The header is {unit} {form.header_line}.")
    named = [name for name in form.columns if name.strip()]
    lines.append(f"{len(named):,} column(s): {listed(named, most=20)}.")
    if unusable := [name for name, kind in zip(form.columns, form.types, strict=True) if kind == "unusable"]:
        lines.append(f"No study can read {listed(unusable)}: the values are not numbers or text.")
    return lines


def missing_columns(dataset: Dataset, study: Study) -> list[str]:
    """The study's own names that a settled data set cannot supply. No file is touched."""
    return list(match_columns(dataset, study).problems)
