"""Read a table for a study, and say what was odd about it. What is said here stays at the site."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from covey_core.errors import DataError
from covey_core.kernels.arrays import Array, Floats
from covey_core.limits import MAX_ROWS
from covey_core.study import Study

from .batches import MAX_EXAMPLES, Converter, Odd, Oddity, Tally
from .decimals import DecimalMarks
from .sources import Opened


class DataWarning(UserWarning):
    """Some cells were read as missing, or moved into the declared range."""


@dataclass
class Reading:
    source: str
    counted: Array  # Per row: it is usable, and within its person's cap.
    ids: pl.Series | None
    missing: dict[str, int] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)
    misreadings: list[str] = field(default_factory=list)  # About most of a column: the study does not fit the table.
    # Of each person's first rows: how many there are, and the most odd cells that they have in one column.
    n_checked: int = 0
    n_odd: int = 0

    def warn_or_refuse(self) -> None:
        """For someone who holds the table."""
        if self.misreadings:
            raise DataError(f"{self.source}: {self.misreadings[0]}")
        for remark in self.remarks:
            warnings.warn(f"{self.source}: {remark}", DataWarning, stacklevel=4)


@contextmanager
def naming_only_study_columns(converter: Converter) -> Iterator[None]:
    """The site's own names for its columns may not leave it."""
    try:
        yield
    except DataError as error:
        lacking = [name for name, own in converter.own_names.items() if own in error.missing_columns]
        raise DataError(str(error), lacking) from None


def read(source: Opened, study: Study, consume: Callable[[Floats], object] = id) -> Reading:
    """`consume` gets the values, a batch at a time."""
    converter = Converter(source.name, study, source.dataset)

    def tallies() -> Iterator[Tally]:
        for cells in source.fetch(converter.wanted):
            values, tally = converter.convert(cells)
            consume(values)
            yield tally

    with naming_only_study_columns(converter):
        return sum_up(source, study, list(tallies()))


def read_own(source: Opened, study: Study) -> tuple[Floats, Reading]:
    """The whole table in memory, for someone who holds it."""
    batches: list[Floats] = []
    reading = read(source, study, batches.append)
    reading.warn_or_refuse()
    if len(batches) == 1:
        return batches[0], reading
    values, start = np.empty((len(reading.counted), batches[0].shape[1])), 0
    while batches:  # Each batch is freed once copied.
        batch = batches.pop(0)
        values[start : start + len(batch)], start = batch, start + len(batch)
    return values, reading


def sum_up(source: Opened, study: Study, tallies: list[Tally]) -> Reading:
    n_rows = sum(len(tally.usable) for tally in tallies)
    if not 0 < n_rows <= MAX_ROWS:
        raise DataError(f"{source.name} has {f'more than {MAX_ROWS:,}' if n_rows else 'no'} rows")
    marks = DecimalMarks()
    for tally in tallies:
        marks.add(tally.marks)
    marks.refuse_if_ambiguous(source.name)

    usable, ids = np.concatenate([tally.usable for tally in tallies]), _joined(tally.ids for tally in tallies)
    reading = Reading(source.name, usable, ids if ids is None else ids.alias(source.dataset.id or ""))
    reading.missing = {name: sum(tally.missing[name] for tally in tallies) for name in study.all_features}
    _describe_odd_cells(reading, study, tallies)
    n_selected = sum(tally.n_selected for tally in tallies)
    matched = set().union(*(tally.matched for tally in tallies))
    for name, condition in study.cohort.items():
        if unseen := [
            level for level in condition.levels or condition.not_levels or () if (name, level) not in matched
        ]:
            reading.remarks.append(
                f"the cohort names {unseen[0]!r}, which no cell of {name!r} holds; is it coded otherwise?"
            )
    if study.cohort and not n_selected:
        reading.remarks.append("no row is in the study's cohort")
    if (n_empty := n_selected - int(usable.sum())) and study.missing_values != "drop":
        reading.remarks.append(f"{n_empty:,} row(s) have no value of any feature, and get cluster -1")

    checked = None
    if (people := _joined(tally.people for tally in tallies)) is not None:
        checked = _cap_rows_per_person(reading, people, source.dataset.person or "", study.privacy.rows_per_person)
    reading.n_checked = n_rows if checked is None else int(checked.sum())
    reading.n_odd = _most_odd_cells(tallies, checked)
    return reading


def _joined(parts: Iterable[pl.Series | None]) -> pl.Series | None:
    present = [part for part in parts if part is not None]
    return pl.concat(present) if present else None


def _describe_odd_cells(reading: Reading, study: Study, tallies: list[Tally]) -> None:
    totals: dict[tuple[str, Oddity], Odd] = {}
    for tally in tallies:
        for key, odd in tally.odd.items():
            total = totals.setdefault(key, Odd())
            total.count, total.examples = total.count + odd.count, (total.examples + odd.examples)[:MAX_EXAMPLES]
    for (name, oddity), odd in totals.items():
        feature, n_values = study.all_features.get(name), len(reading.counted) - reading.missing.get(name, odd.count)
        if oddity == "outside":
            problem, fate = "outside its range", "they are moved to its ends; is the unit the study's?"
        else:
            numbers = f"numbers{' with a logarithm' if feature and feature.transform else ''}"
            problem, fate = (
                f"not {'among its levels' if feature and feature.levels else numbers}",
                "they count as missing",
            )
        mostly = odd.count > (n_values / 2 if oddity == "outside" else n_values)
        remark = (
            f"column {name!r} has {odd.count:,} cell(s) that are {problem}, such as {', '.join(odd.examples)}; {fate}"
        )
        (reading.misreadings if mostly else reading.remarks).append(remark)


def _cap_rows_per_person(reading: Reading, people: pl.Series, name: str, cap: int) -> Array:
    """A person's first usable rows count, which no other person's rows can change. Returns their first rows of all."""
    person = people.str.strip_chars().str.replace(r"^(\d+)\.0$", "${1}").fill_null("")
    if (nameless := (person == "").arg_true()).len():
        raise DataError(f"{reading.source}: data row {nameless[0] + 1} has no value in person column {name!r}")
    usable = pl.col("usable")
    firsts = pl.DataFrame({"person": person, "usable": reading.counted}).select(
        counted=usable & (usable.cum_sum().over("person") <= cap), checked=usable.cum_count().over("person") <= cap
    )
    reading.counted = firsts["counted"].to_numpy()
    return firsts["checked"].to_numpy()


def _most_odd_cells(tallies: list[Tally], checked: Array | None) -> int:
    counts, start = dict[str, int](), 0
    for tally in tallies:
        end = start + len(tally.usable)
        for name, bits in tally.odd_rows.items():
            odd = np.unpackbits(bits, count=end - start)
            counts[name] = counts.get(name, 0) + int(
                np.count_nonzero(odd if checked is None else odd & checked[start:end])
            )
        start = end
    return max(counts.values(), default=0)
