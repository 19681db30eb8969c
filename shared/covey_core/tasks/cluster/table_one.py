"""Table 1 and the table of outcomes, as text: all rows, each cluster, and how far apart the clusters lie."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from covey_core.base.arrays import Floats
from covey_core.disclosure.counts import total_of
from covey_core.disclosure.description import Column, FigureKind, Summary
from covey_core.sections.counts import count_text
from covey_core.sections.numbers import HIDDEN, in_full, number, with_interval
from covey_core.sections.parts import Table

from .differences import Difference, difference_of_centers, difference_of_shares, difference_of_values
from .result import ModelFile

FEW_MISSING = 0.05  # Arbitrary: a column with no sign of gaps has no row for them, if they are surely under this share.


@dataclass(frozen=True)
class Row:
    """One line of figures."""

    name: str
    overall: str
    clusters: list[str]
    difference: str = ""
    minor: bool = False  # It qualifies the row above.


def features_table(model: ModelFile) -> Table:
    return _table(model, "table-1", "Table 1: the features", list(rows_of(model, model.study.features)))


def outcomes_table(model: ModelFile) -> Table:
    return _table(model, "outcomes", "Described columns", list(rows_of(model, model.study.describe)))


def rows_of(model: ModelFile, names: Iterable[str]) -> Iterator[Row]:
    """The rows of those of these columns that the model describes."""
    described = {column.name: column for column in model.description.columns} if model.description else {}
    all_features = model.study.all_features
    centers = dict(zip(model.study.columns, zip(model.centers.T, model.center_margins.T, strict=True), strict=True))
    for name in filter(described.__contains__, names):
        column = described[name]
        if levels := all_features[name].levels:
            yield from (_level_row(column, position, level) for position, level in enumerate(levels))
        elif name in model.study.features:
            yield from _median_rows(column, _feature_difference(model, column, *centers[name]))
        else:
            yield from _median_rows(column, None)
            yield _mean_row(model, column)
        if _may_have_gaps(column):
            yield _row(f"{name}, missing", column, _missing, "missing", minor=True)


def mean_words(model: ModelFile, name: str) -> str:
    """What an outcome's mean is called."""
    return "geometric mean" if model.study.describe[name].transform else "mean"


def _table(model: ModelFile, stem: str, title: str, rows: list[Row]) -> Table:
    """The rows under one of sizes. A model from before overall figures has neither those nor differences."""
    rows = [_sizes(model), *rows] if rows else []
    clusters = [f"Cluster {position}" for position in range(len(model.clusters))]
    minor = frozenset(position for position, row in enumerate(rows) if row.minor)
    if not (model.description and any(column.overall for column in model.description.columns)):
        lines = [[row.name, *row.clusters] for row in rows]
        return Table(stem, title, ["", *clusters], lines, by_cluster=True, minor_rows=minor)
    header = ["", "Overall", *clusters, "Std. difference"]
    lines = [[row.name, row.overall, *row.clusters, row.difference] for row in rows]
    return Table(stem, title, header, lines, cluster_columns=range(2, 2 + len(clusters)), minor_rows=minor)


def _sizes(model: ModelFile) -> Row:
    if counted := model.description and model.description.sizes:
        return Row("n", count_text(total_of(counted)), list(map(count_text, counted)))
    if is_of_other_rows(model):  # An earlier release did not keep their number.
        return Row("n", "", [""] * len(model.clusters))
    margin = sum(cluster.size_margin**2 for cluster in model.clusters) ** 0.5
    overall = number(sum(cluster.size for cluster in model.clusters), margin)
    return Row("n", overall, [number(cluster.size, cluster.size_margin) for cluster in model.clusters])


def is_of_other_rows(model: ModelFile) -> bool:
    """Whether the description is of other rows than those that made the clusters."""
    return model.study.method.name == "validate"


def _row(
    name: str,
    column: Column,
    text: Callable[[Summary], str | None],
    figure: FigureKind,
    difference: Difference | None = None,
    *,
    minor: bool = False,
) -> Row:
    """The row with each summary's `text`; where that is None, with why the figure is not shown."""

    def cell(summary: Summary) -> str:
        if (shown := text(summary)) is not None:
            return shown
        needed = summary.epsilon_needed.get(figure)
        return f"needs ε = {in_full(needed)}" if needed else HIDDEN

    overall = cell(column.overall) if column.overall else ""
    return Row(name, overall, list(map(cell, column.clusters)), _difference_text(difference), minor)


def _difference_text(difference: Difference | None) -> str:
    if difference is None:
        return ""
    return f"{difference.size:.2f} ± {max(difference.margin, 0.01):.2f}"


def _level_row(column: Column, position: int, level: str) -> Row:
    def text(summary: Summary) -> str | None:
        share = summary.shares[position]
        return with_interval(share, share=True) if share else None

    overall = column.overall.shares[position] if column.overall else None
    difference = difference_of_shares([one.shares[position] for one in column.clusters], overall)
    return _row(f"{column.name} = {level} (95% interval)", column, text, "shares", difference)


def _median_rows(column: Column, difference: Difference | None) -> Iterator[Row]:
    yield _row(f"{column.name}, median (quartiles)", column, _quartiles, "quartiles", difference)
    if any(one.median for one in (*column.clusters, column.overall) if one):
        yield _row(f"{column.name}, median's 95% interval", column, _median_interval, "quartiles", minor=True)


def _feature_difference(model: ModelFile, column: Column, centers: Floats, margins: Floats) -> Difference | None:
    """That of the centres; of the medians where the centres were made from other rows."""
    if is_of_other_rows(model):
        return difference_of_values(model, column, [one.median for one in column.clusters])
    return difference_of_centers(model, column, centers, margins)


def _mean_row(model: ModelFile, column: Column) -> Row:
    def text(summary: Summary) -> str | None:
        return with_interval(summary.mean, share=False) if summary.mean else None

    difference = difference_of_values(model, column, [one.mean for one in column.clusters])
    return _row(f"{column.name}, {mean_words(model, column.name)} (95% interval)", column, text, "mean", difference)


def _quartiles(summary: Summary) -> str | None:
    first, median, third = summary.quartiles
    if median is None:
        return None
    if first is None and third is None:
        return in_full(median)
    low, high = ("?" if quartile is None else in_full(quartile) for quartile in (first, third))
    return f"{in_full(median)} ({low} to {high})"


def _median_interval(summary: Summary) -> str:
    return f"{in_full(summary.median.low)} to {in_full(summary.median.high)}" if summary.median else ""


def _missing(summary: Summary) -> str | None:
    if summary.missing_share:
        return with_interval(summary.missing_share, share=True)
    return None if summary.missing is None else f"{summary.missing:.0%}"


def _may_have_gaps(column: Column) -> bool:
    if any(one.missing for one in column.clusters):
        return True
    if not column.overall:
        return False
    return not column.overall.missing_share or column.overall.missing_share.high > FEW_MISSING
