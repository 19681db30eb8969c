"""Read a settled table for a study. What is said about it here stays at the site."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from covey_core.base.arrays import Array, Floats
from covey_core.base.errors import DataError
from covey_core.design.study import Study

from . import remarks
from .batches import Converter, Tally
from .dataset import Dataset
from .formats import check_row_count
from .people import People, cap_rows, furthest_rows, no_person_error
from .sources import Opened


class DataWarning(UserWarning):
    """Some cells were read as missing, or moved into the declared range."""


@dataclass
class Reading:
    """What came of reading a table for a study, apart from the values."""

    source: str
    counted: Array  # Per row: the study counts such a row, and it is within its person's cap.
    ids: pl.Series | None
    missing: dict[str, int] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)
    misreadings: list[str] = field(default_factory=list)  # About most of a column: the study does not fit the table.
    # Of each person's first rows: how many there are, and the most odd cells that they have in one column.
    n_checked: int = 0
    n_odd: int = 0
    # Of the whole table, whatever the cohort: its people, and each column's unreadable or out-of-range cells.
    n_people: int = 0
    odd_cells: dict[str, int] = field(default_factory=dict)

    def warn_or_refuse(self, *, lenient: bool = False) -> None:
        """Tell someone who holds the table. If `lenient`, a misreading too is only a warning."""
        if self.misreadings and not lenient:
            raise DataError(f"{self.source}: {self.misreadings[0]}")
        for remark in (*self.misreadings, *self.remarks):
            warnings.warn(f"{self.source}: {remark}", DataWarning, stacklevel=4)


def read(source: Opened, study: Study, consume: Callable[[Floats], object] = id, *, explain: bool = True) -> Reading:
    """Read the whole table. `consume` gets the values, a batch at a time.

    Remarks take time that depends on the cells. Without `explain` there are none, so use that where the coordinator
    can time the read.
    """
    converter = Converter(source.dataset, study, explain=explain)
    tallies = []
    for cells in source.fetch():
        values, tally = converter.convert(cells)
        consume(values)
        tallies.append(tally)
    return sum_up(source.dataset, study, tallies)


def read_own(source: Opened, study: Study, *, lenient_rows: int = 0) -> tuple[Floats, Reading]:
    """The whole table in memory, for someone who holds it. Up to `lenient_rows` rows, a misreading is a warning."""
    batches: list[Floats] = []
    reading = read(source, study, batches.append)
    reading.warn_or_refuse(lenient=len(reading.counted) <= lenient_rows)
    if len(batches) == 1:
        return batches[0], reading
    values = np.empty((len(reading.counted), batches[0].shape[1]))
    start = 0
    while batches:  # Each batch is freed once copied.
        batch = batches.pop(0)
        values[start : start + len(batch)] = batch
        start += len(batch)
    return values, reading


def sum_up(dataset: Dataset, study: Study, tallies: list[Tally]) -> Reading:
    """The reading of a table, from its batches' tallies in order."""
    n_rows = sum(len(tally.usable) for tally in tallies)
    check_row_count(dataset, n_rows)
    usable = np.concatenate([tally.usable for tally in tallies])
    names = _joined(tally.people for tally in tallies)
    if names is None:
        people = People(np.arange(1, n_rows + 1, dtype=np.uint32), usable, np.ones(n_rows, bool))
    else:
        people = cap_rows(names, usable, study.privacy.rows_per_person)
    if not people.checked.any():
        raise no_person_error(dataset)

    ids = _joined(tally.ids for tally in tallies)
    reading = Reading(
        dataset.source_name,
        _counted(dataset, study, tallies, people),
        None if ids is None else ids.alias(dataset.id or ""),
    )
    reading.missing = {name: sum(tally.missing[name] for tally in tallies) for name in study.all_features}
    reading.n_people = int(people.numbers.max())
    reading.n_checked = int(np.count_nonzero(people.checked))
    reading.odd_cells = dict.fromkeys(study.column_names, 0)
    for name in tallies[0].odd_rows:
        odd = np.concatenate([np.unpackbits(tally.odd_rows[name], count=len(tally.usable)) for tally in tallies])
        reading.odd_cells[name] = int(np.count_nonzero(odd))
        reading.n_odd = max(reading.n_odd, int(np.count_nonzero(odd & people.checked)))
    if tallies[0].notes is not None:
        _explain(reading, dataset, study, tallies, people)
    return reading


def _counted(dataset: Dataset, study: Study, tallies: list[Tally], people: People) -> Array:
    if not study.counts_excluded_rows:
        return people.counted
    stages = np.concatenate([tally.stages for tally in tallies if tally.stages is not None])
    if not dataset.person:
        return np.ones(len(stages), bool)
    return furthest_rows(people, stages, study.privacy.rows_per_person)


def _joined(parts: Iterable[pl.Series | None]) -> pl.Series | None:
    present = [part for part in parts if part is not None]
    return pl.concat(present) if present else None


def _explain(reading: Reading, dataset: Dataset, study: Study, tallies: list[Tally], people: People) -> None:
    notes = remarks.Notes()
    for tally in tallies:
        notes.add(tally.notes or remarks.Notes())
    n_rows = len(reading.counted)
    n_values = {name: n_rows - reading.missing.get(name, n_odd) for name, n_odd in reading.odd_cells.items()}
    findings = list(remarks.about_cells(notes, study, dataset.settled_form, n_values))
    if dataset.person:
        findings += remarks.about_people(notes, study, people, dataset.person)
    for remark, is_misreading in findings:
        (reading.misreadings if is_misreading else reading.remarks).append(remark)

    n_selected = sum(tally.n_selected for tally in tallies)
    n_usable = sum(int(np.count_nonzero(tally.usable)) for tally in tallies)
    reading.remarks += remarks.about_cohort(notes, study, n_selected, n_usable)
