"""Say what was odd about a table. Remarks quote cells, so they stay at the site, and out of logs."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from covey_core.base.arrays import Array, Floats
from covey_core.columns.features import Feature
from covey_core.design.study import Study

from .cells import Cells, Column
from .form import Form
from .numbers import Converted
from .people import People

_MAX_EXAMPLES = 3
_EXAMPLE_ROWS = 1_000  # Examples are picked from this many of a batch's odd cells.
_SAMPLE_ROWS = 2_000  # Per batch, to judge a column's scale.
_Oddity = Literal["unreadable", "outside", "censored"]


@dataclass
class _Odd:
    count: int = 0
    examples: list[str] = field(default_factory=list)


@dataclass
class Notes:
    """What remarks are made from, for one batch or for several."""

    odd: dict[tuple[str, _Oddity], _Odd] = field(default_factory=dict)
    matched: set[tuple[str, int]] = field(default_factory=set)  # The cohort's columns and levels that were seen.
    ambiguous: set[str] = field(default_factory=set)
    hundredfold: set[str] = field(default_factory=set)
    recorded: dict[str, list[tuple[Array, int]]] = field(default_factory=dict)  # Per batch: packed bits, and rows.

    def observe_oddities(self, name: str, cells: Cells, column: Column, converted: Converted) -> None:
        masks: dict[_Oddity, Array] = {
            "unreadable": converted.unreadable,
            "outside": converted.outside,
            "censored": converted.censored,
        }
        for oddity, mask in masks.items():
            rows = np.flatnonzero(mask)
            if len(rows):
                texts = column.text_at(rows[:_EXAMPLE_ROWS])
                firsts = texts.arg_unique()[:_MAX_EXAMPLES]
                examples = [f"{texts[at][:40]!r} in {cells.place(rows[at])}" for at in firsts]
                self.odd[name, oddity] = _Odd(len(rows), examples)

    def observe_feature(self, name: str, feature: Feature, column: Column, missing: Array) -> None:
        self.recorded[name] = [(np.packbits(~missing), len(missing))]
        if not feature.levels:
            step = max(1, len(missing) // _SAMPLE_ROWS)
            if _mixes_fractions_and_percentages(column.numbers.values[::step][~missing[::step]]):
                self.hundredfold.add(name)

    def add(self, later: "Notes") -> None:
        for key, odd in later.odd.items():
            total = self.odd.setdefault(key, _Odd())
            total.count += odd.count
            total.examples = (total.examples + odd.examples)[:_MAX_EXAMPLES]
        self.matched |= later.matched
        self.ambiguous |= later.ambiguous
        self.hundredfold |= later.hundredfold
        for name, batches in later.recorded.items():
            self.recorded.setdefault(name, []).extend(batches)


def _mixes_fractions_and_percentages(values: Floats) -> bool:
    """A spreadsheet stores a cell that shows 58% as 0.58, beside others that were typed as 58."""
    low = values[(values > 0) & (values <= 1)]
    high = values[values > 1]
    if not len(low) or not len(high) or (low == 1).all() or values.min() < 0:
        return False
    # A skewed lab value spans as much, but without the empty stretch between the two groups.
    # Were values spread evenly, each would fall below such a stretch by this chance.
    chance = float(low.max() / high.min())
    apart = chance < 0.2 and chance ** len(low) < 1e-4
    first, third = np.quantile(high, [0.25, 0.75])
    room = 1.5 * (third - first)  # Tukey's fences.
    alike = first - room <= 100 * np.median(low) <= third + room
    return bool(apart and alike and third <= 100)


def about_cells(notes: Notes, study: Study, form: Form, n_values: dict[str, int]) -> Iterator[tuple[str, bool]]:
    """Each remark, and whether it is about most of a column. `n_values` has each column's readable cells."""
    for name in sorted(notes.ambiguous):
        yield (
            f"column {name!r} is ambiguous: its value labels are numbers, and the study's levels fit them as well as "
            "its codes; map the codes to levels in the data set's `columns`",
            True,
        )
    for (name, oddity), odd in notes.odd.items():
        feature = study.all_features.get(name, Feature())
        start = f"column {name!r} has {odd.count:,} cell(s) that are"
        examples = ", ".join(odd.examples)
        if oddity == "censored":
            yield f"{start} limits, such as {examples}; each is read as its limit", False
        elif oddity == "outside":
            remark = (
                f"{start} outside its range, such as {examples}; they are moved to its ends; is the unit the study's?"
            )
            yield remark, 2 * odd.count > n_values[name]
        else:
            remark = f"{start} not {_expected(feature)}, such as {examples}; they count as missing"
            if form.encoding and not examples.isascii():
                remark += f"; if they are garbled, the data set's `encoding` is not {form.encoding}"
            yield remark, odd.count > n_values[name]
    for name in sorted(notes.hundredfold):
        yield (
            f"column {name!r} has cells that lie about 100 times below the rest; are they percentages stored as "
            "fractions? They are read as they are stored",
            False,
        )


def _expected(feature: Feature) -> str:
    if feature.levels:
        return "among its levels"
    return "numbers with a logarithm" if feature.transform else "numbers"


def about_cohort(notes: Notes, study: Study, n_selected: int, n_usable: int) -> Iterator[str]:
    """Remarks on conditions that match nothing, and on rows that cannot be clustered."""
    for name, condition in study.cohort.items():
        levels = condition.levels or condition.not_levels or []
        if unseen := [level for number, level in enumerate(levels) if (name, number) not in notes.matched]:
            yield f"the cohort names {unseen[0]!r}, which no cell of {name!r} holds; is it coded otherwise?"
    if study.cohort and not n_selected:
        yield "no row is in the study's cohort"
    if n_selected > n_usable and study.missing_values != "drop" and not study.counts_excluded_rows:
        yield f"{n_selected - n_usable:,} row(s) have no value of any feature, and get cluster -1"


def about_people(notes: Notes, study: Study, people: People, person: str) -> Iterator[tuple[str, bool]]:
    """Each remark, and whether it is about most of a column."""
    if n_nameless := np.count_nonzero(people.numbers == 0):
        first = int(np.argmin(people.numbers)) + 1
        yield (
            f"{n_nameless:,} row(s), from data row {first}, have no person in column {person!r}: the cell is empty "
            "or a missing code; they do not count",
            False,
        )
    if spread := _spread_over_rows(notes, study, people):
        yield (
            f"a person's values lie on several rows: most people have {spread[0]!r} only on rows that have no "
            f"{spread[1]!r}, as in an export with repeating instruments; join each person's rows into one, by grouping "
            f"on {person!r} and taking each column's first or highest value",
            True,
        )


def _spread_over_rows(notes: Notes, study: Study, people: People) -> tuple[str, str] | None:
    """The best-recorded feature and another, if most people who have both never have them on one row."""
    n_people = int(people.numbers.max())
    if not study.features or n_people == np.count_nonzero(people.numbers):
        return None

    def recorded(name: str) -> Array:
        return np.concatenate([np.unpackbits(bits, count=n_rows) for bits, n_rows in notes.recorded[name]]).view(bool)

    def people_with(rows: Array) -> Array:
        return np.bincount(people.numbers[rows], minlength=n_people + 1)[1:] > 0

    anchor = max(study.features, key=lambda name: np.count_nonzero(recorded(name)))
    anchor_rows = recorded(anchor)
    with_anchor = people_with(anchor_rows)
    for name in study.features:
        rows = recorded(name)
        n_with_both = np.count_nonzero(people_with(rows) & with_anchor)
        if 2 * np.count_nonzero(people_with(rows & anchor_rows)) < n_with_both and 2 * n_with_both > n_people:
            return name, anchor
    return None
