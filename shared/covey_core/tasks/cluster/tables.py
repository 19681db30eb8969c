"""A model's tables, and lines for them, as text. Each has a column per cluster, and is named after what it shows."""

from collections.abc import Iterable, Iterator

from covey_core.disclosure.description import Column
from covey_core.sections.numbers import HIDDEN, number, percent, with_interval
from covey_core.sections.parts import Table

from .result import ModelFile

Line = list[str]  # A row's name, and its text for each cluster.


def by_cluster(model: ModelFile, stem: str, title: str, lines: Iterable[Line]) -> Table:
    """A table with a column for each of the model's clusters."""
    header = ["", *(f"Cluster {position}" for position in range(len(model.clusters)))]
    return Table(stem, title, header, list(lines), by_cluster=True)


def sizes(model: ModelFile, name: str = "Rows") -> Line:
    return [name, *(number(one.size, one.size_margin) for one in model.clusters)]


def stabilities(model: ModelFile, name: str = "Stability") -> Line:
    return [name, *("unknown" if one.stability is None else f"{one.stability:.2f}" for one in model.clusters)]


def shares(model: ModelFile) -> Iterator[Line]:
    if model.description:
        yield ["Share (95% interval)", *(with_interval(one, share=True) for one in model.description.shares)]


def median_distances(model: ModelFile) -> Iterator[Line]:
    if model.description:
        yield ["Median distance to the centre", *map(number, model.description.distances)]


def features(model: ModelFile) -> Table:
    lines = _columns(model, model.study.features, outcome=False)
    return by_cluster(model, "table-1", "Table 1: the features", lines)


def outcomes(model: ModelFile) -> Table:
    lines = _columns(model, model.study.describe, outcome=True)
    return by_cluster(model, "outcomes", "Described columns", lines)


def sites(model: ModelFile) -> Table:
    site_shares = model.description.site_shares if model.description else {}
    lines = ([site, *map(percent, row)] for site, row in site_shares.items())
    return by_cluster(model, "sites", "Each site's share of a cluster", lines)


def centres(model: ModelFile) -> Table:
    lines = (
        [name, *(number(one.center[position], one.center_margin[position]) for one in model.clusters)]
        for position, name in enumerate(model.study.columns)
    )
    return by_cluster(model, "centres", "Centres", lines)


def _columns(model: ModelFile, names: Iterable[str], *, outcome: bool) -> Iterator[Line]:
    described = {column.name: column for column in model.description.columns} if model.description else {}
    all_features = model.study.all_features
    for name in names:
        if name not in described:
            continue
        column = described[name]
        feature = all_features[name]
        if feature.levels:
            yield from _levels(column, feature.levels, with_intervals=outcome)
        else:
            yield [f"{name}, median (quartiles)", *(_spread(*one.quartiles) for one in column.clusters)]
        if outcome and not feature.levels:
            kind = "geometric mean" if feature.transform else "mean"
            yield [f"{name}, {kind} (95% interval)", *(with_interval(one.mean, share=False) for one in column.clusters)]
        missing = [one.missing for one in column.clusters]
        if any(missing):
            yield [f"{name}, missing", *(HIDDEN if share is None else f"{share:.0%}" for share in missing)]


def _levels(column: Column, levels: list[str], *, with_intervals: bool) -> Iterator[Line]:
    for position, level in enumerate(levels):
        estimates = [one.shares[position] for one in column.clusters]
        if with_intervals:
            yield [f"{column.name} = {level} (95% interval)", *(with_interval(one, share=True) for one in estimates)]
        else:
            yield [f"{column.name} = {level}", *(percent(one.value if one else None) for one in estimates)]


def _spread(first: float | None, median: float | None, third: float | None) -> str:
    if first is None or third is None:
        return number(median)
    return f"{number(median)} ({number(first)} to {number(third)})"
