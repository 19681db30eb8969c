"""Draft a study from a sample file. The draft is meant to be shared, so it holds no rare value and no extreme."""

import numpy as np
import polars as pl
import tomli_w

from covey_core.base.arrays import Floats
from covey_core.base.limits import MAX_LEVELS
from covey_core.columns.features import Feature
from covey_core.columns.names import plain

from .batches import map_with_codes, reading_form
from .cells import Column, TextColumn, text_of
from .columns import MISSING, ColumnFinder, spelling
from .dataset import Dataset
from .draft_scales import MIN_PEOPLE, suggest
from .form import Form
from .numbers import NumberReader, by_decimal_mark
from .people import cap_rows, people_in
from .sources import Opened

_MAX_ROWS = 200_000  # Plenty to judge a column's kind by, and few enough to hold as text.
# A level is shown only if this many rows have it, so that it says nothing about one patient.
_COMMON_ROWS = 20
_COMMON_SHARE = 0.005
_MAX_CODES = 6  # A column with more distinct whole numbers than this is a count or a measurement.
_NUMERIC_SHARE = 0.9  # A lab's column has a few notes, such as "haemolysed", among its numbers.
_MAX_SPELLINGS = 20 * MAX_LEVELS  # Of the commonest texts: room for many spellings of each level.
_LONGEST_LEVEL = 200  # Characters. A longer text is a note.
# A measurement repeats by chance once the rows outnumber the root of its range, which few take beyond a million.
_WIDEST_RANGE = 1e6
_ROWS_THAT_REPEAT = 1_000

_PREAMBLE = f"""
# Without a method, `modes` finds the number of clusters. For k-means, give k:
# [method]
# k = 3

# Keep the columns to cluster on, and move outcomes to a [describe] table.
# A declared range, such as {{ range = [18, 100] }}, shows up a site with other units, and saves budget.
# So does a declared mean and sd, which the sites then do not measure. A comment below offers rounded ones where
# this file has values of {MIN_PEOPLE} or more people. Use one only if this file is typical of the study's cohort
# at all sites, and in the same units. It is on the scale of the transform beside it, and is sent to every site.
[features]
"""


def draft_study(source: Opened, name: str) -> str:
    """A study file with a line for each column that a study could read."""
    dataset = source.dataset
    form = dataset.settled_form
    finder = ColumnFinder(form.columns)
    identifiers = {finder.matches(title)[0] for title in (dataset.person, dataset.id) if title}
    parts: dict[int, list[pl.Series]] = {}
    for position, title in enumerate(form.columns):
        can_be_named = title.strip() and title.isprintable() and finder.matches(title) == [position]
        if can_be_named and form.types[position] != "unusable" and position not in identifiers:
            parts[position] = []
    readers = {position: _number_reader(dataset, form.columns[position]) for position in parts}
    numbers: dict[int, list[Floats]] = {position: [] for position in parts}
    people = []
    n_rows = 0
    for cells in source.fetch():
        for position, texts in parts.items():
            texts.append(_as_labels(cells.columns[position]))
            numbers[position].append(readers[position].read(cells.columns[position]).values)
        if dataset.person:
            people.append(people_in(cells.columns[finder.matches(dataset.person)[0]], dataset))
        n_rows += len(cells.places)
        if n_rows >= _MAX_ROWS:
            break
    everyone = np.ones(n_rows, bool)
    first_rows = cap_rows(pl.concat(people), everyone, 1).counted if people else everyone
    lines = [
        _feature_line(form.columns[position], pl.concat(texts), np.concatenate(numbers[position])[first_rows], form)
        for position, texts in parts.items()
    ]
    return tomli_w.dumps({"name": name, "dataset": "default"}) + _PREAMBLE + "".join(lines)


def _number_reader(dataset: Dataset, title: str) -> NumberReader:
    """A reader of the column as a study would see it, in the data set's units and without its missing codes."""
    return NumberReader(Feature(), map_with_codes(dataset, title.strip()), reading_form(dataset))


def _as_labels(column: Column) -> pl.Series:
    """The cells as a study would name their levels: `1.0` as `1`, and a labelled code as its label."""
    text = column.text.str.strip_chars().str.replace(r"^(-?\d{1,2})\.0+$", "${1}")
    meanings = {text_of(code): label for code, label in column.labels.items()}
    return text.replace(meanings) if meanings else text


def _quoted(text: str) -> str:
    """The text as a TOML string."""
    return tomli_w.dumps({"x": text}).removeprefix("x = ").strip()


def _feature_line(title: str, column: pl.Series, values: Floats, form: Form) -> str:
    """A column's line in the draft: its levels, a number, or a comment that says why it is left out.

    `column` has every row's text, and `values` a number for each person.
    """
    key = tomli_w.dumps({title.strip(): 0}).removesuffix(" = 0\n")
    lower = column.str.to_lowercase()
    cells = column.filter(~lower.is_in(list(MISSING)))
    # Which of the two marks `1.250` has makes no difference to the column's kind.
    numbers, _ = by_decimal_mark(TextColumn(cells).numbers, form.replace(thousands=True))
    are_codes = cells.str.contains(r"^0\d").any()  # A measurement has no leading zero.
    is_numeric = np.isfinite(numbers).sum() > _NUMERIC_SHARE * len(cells) and not are_codes
    if not is_numeric:  # Among words, these are answers: no oxygen, or rhesus negative.
        answers = {"none", "-"} if (lower == "+").any() else {"none"}
        cells = column.filter(~lower.is_in(list(MISSING - answers)))

    levels = _common_levels(cells)
    are_whole = bool((numbers == numbers.round()).all())
    n_distinct = cells.n_unique()
    are_few_codes = are_whole and len(levels) == n_distinct <= _MAX_CODES
    if len(levels) > 1 and (are_few_codes or not is_numeric):
        return f"{key} = {{ levels = [{', '.join(map(_quoted, levels))}] }}\n"
    if not is_numeric:
        return f"# {key}: left out, since it has neither numbers nor levels that many rows share\n"
    if are_whole and n_distinct == len(column) > _COMMON_ROWS and _is_identifier(title, numbers):
        return f"# {key}: left out, since it looks like an identifier\n"
    return f"{key} = {{}}{_offer(values)}\n"


def _offer(values: Floats) -> str:
    """A comment with a declaration for the analyst to take up, if the values support one."""
    feature = suggest(values)
    if feature is None:
        return ""
    transform = f'transform = "{feature.transform}", ' if feature.transform else ""
    return f"  # or {{ {transform}mean = {feature.mean:.12g}, sd = {feature.sd:.12g} }}"


def _is_identifier(title: str, numbers: np.ndarray) -> bool:
    """Whether distinct whole numbers are identifiers, and not a measurement with a wide range such as platelets."""
    is_in_order = bool((np.diff(numbers) > 0).all())
    is_dense = np.ptp(numbers) < 2 * len(numbers)
    is_unlike_a_measurement = len(numbers) > _ROWS_THAT_REPEAT or numbers.min() >= _WIDEST_RANGE
    is_named_so = plain(title).endswith(("id", "mrn", "no", "nr", "number"))
    return bool(is_in_order or is_dense or is_unlike_a_measurement or is_named_so)


def _common_levels(cells: pl.Series) -> list[str]:
    """The levels that many rows share, each in its most usual spelling; none unless they cover most of the cells."""
    spellings: dict[str, tuple[str, int]] = {}
    for cell, count in cells.alias("cell").value_counts(sort=True).head(_MAX_SPELLINGS).iter_rows():
        usual, seen = spellings.get(spelling(cell), (cell, 0))
        spellings[spelling(cell)] = usual, seen + count
    least = max(_COMMON_ROWS, _COMMON_SHARE * len(cells))
    common = {
        cell: count
        for cell, count in spellings.values()
        if count >= least and cell.isprintable() and len(cell) <= _LONGEST_LEVEL
    }
    cover_most = 2 * sum(common.values()) > len(cells)
    return sorted(common) if cover_most else []
