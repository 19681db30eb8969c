"""A model's tables, and lines for them, as text. Each has a column per cluster, and is named after what it shows."""

from collections.abc import Iterable, Iterator

from covey_core.sections.numbers import number, percent, with_interval
from covey_core.sections.parts import Table

from .result import ModelFile
from .table_one import rows_of

Line = list[str]  # A row's name, and its text for each cluster.


def by_cluster(model: ModelFile, stem: str, title: str, lines: Iterable[Line]) -> Table:
    """A table with a column for each of the model's clusters."""
    header = ["", *(f"Cluster {position}" for position in range(len(model.clusters)))]
    return Table(stem, title, header, list(lines), by_cluster=True)


def sizes(model: ModelFile, name: str = "Rows") -> Line:
    return [name, *(number(one.size, one.size_margin) for one in model.clusters)]


def stabilities(model: ModelFile, name: str = "Separation") -> Line:
    return [name, *("unknown" if one.stability is None else f"{one.stability:.2f}" for one in model.clusters)]


def shares(model: ModelFile) -> Iterator[Line]:
    if model.description:
        yield ["Share (95% interval)", *(with_interval(one, share=True) for one in model.description.shares)]


def median_distances(model: ModelFile) -> Iterator[Line]:
    if model.description:
        yield ["Median distance to the centre", *map(number, model.description.distances)]


def outcomes(model: ModelFile) -> Table:
    lines = ([row.name, *row.clusters] for row in rows_of(model, model.study.describe))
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
