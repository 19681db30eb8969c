"""Draft a study from a sample file. The draft is meant to be shared, so it holds no rare value and no extreme."""

from collections.abc import Iterator

import numpy as np
import polars as pl
import tomli_w

from covey_core.errors import DataError
from covey_core.features import Feature
from covey_core.limits import MAX_LEVELS

from .cells import to_numbers
from .columns import MISSING, Wanted, plain
from .dataset import ColumnMap
from .sources import Opened

_MAX_ROWS = 200_000
_COMMON_ROWS, _COMMON_SHARE = 20, 0.005
_MAX_CODES = 6  # A column with more distinct whole numbers than this is a count or a measurement.

_PREAMBLE = """
# Without a method, `modes` finds the number of clusters. For k-means, give k:
# [method]
# k = 3

# Keep the columns to cluster on, and move outcomes to a [describe] table.
# A declared range, such as { range = [18, 100] }, saves budget and shows up a site with other units.
[features]
"""


def draft_study(source: Opened, name: str) -> str:
    columns: dict[str, list[pl.Series]] = {}
    n_rows = 0
    for cells in source.fetch(Wanted()):
        for title, column in cells.columns.items():
            if not (column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Object, pl.Duration)):
                meanings = {f"{code}".removesuffix(".0"): text for code, text in cells.labels.get(title, {}).items()}
                text = column.cast(pl.String).str.strip_chars().str.replace(r"^(-?\d+)\.0+$", "${1}")
                columns.setdefault(title, []).append(text.replace(meanings) if meanings else text)
        if (n_rows := n_rows + len(cells.places)) >= _MAX_ROWS:
            break
    if not n_rows:
        raise DataError(f"{source.name} has no rows")
    lines = _feature_lines({title: pl.concat(parts) for title, parts in columns.items() if title.isprintable()})
    return tomli_w.dumps({"name": name, "dataset": "default"}) + _PREAMBLE + "".join(lines)


def _quoted(text: str) -> str:
    return tomli_w.dumps({"x": text}).removeprefix("x = ").strip()


def _feature_lines(columns: dict[str, pl.Series]) -> Iterator[str]:
    for title, column in columns.items():
        key = tomli_w.dumps({title: 0}).removesuffix(" = 0\n")
        cells = column.filter(~column.str.to_lowercase().fill_null("").is_in(list(MISSING)))
        numbers = to_numbers(cells, Feature(), ColumnMap(), None).values
        numeric, levels = np.isfinite(numbers).sum() > 0.9 * len(cells), _common_levels(cells)
        whole, n_distinct = bool((numbers == numbers.round()).all()), cells.n_unique()
        if len(levels) > 1 and (not numeric or (whole and len(levels) == n_distinct <= _MAX_CODES)):
            yield f"{key} = {{ levels = [{', '.join(map(_quoted, levels))}] }}\n"
        elif not numeric:
            yield f"# {key}: left out, since it has neither numbers nor levels that many rows share\n"
        elif whole and n_distinct == len(column) > _COMMON_ROWS:
            yield f"# {key}: left out, since it looks like an identifier\n"
        else:
            yield f"{key} = {{}}\n"


def _common_levels(cells: pl.Series) -> list[str]:
    """Each in its most usual spelling; none unless they cover most of the cells."""
    spellings: dict[str, tuple[str, int]] = {}
    for cell, count in cells.alias("cell").value_counts(sort=True).head(20 * MAX_LEVELS).iter_rows():
        usual, seen = spellings.get(plain(cell), (cell, 0))
        spellings[plain(cell)] = usual, seen + count
    least = max(_COMMON_ROWS, _COMMON_SHARE * len(cells))
    common = {
        cell: count for cell, count in spellings.values() if count >= least and cell.isprintable() and len(cell) <= 200
    }
    return sorted(common) if 2 * sum(common.values()) > len(cells) else []
