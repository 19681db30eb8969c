"""The report's tables, as text."""

from collections.abc import Iterator

from covey_core.disclosure.description import Column
from covey_core.sections.numbers import HIDDEN, number, percent, with_interval
from covey_core.sections.parts import Table

from .result import ModelFile

Rows = Iterator[list[str]]


def tables_of(model: ModelFile) -> dict[str, Table]:
    """By file stem. A table that would be empty is left out."""
    columns = model.description.columns if model.description else []
    features, outcomes = (
        [one for one in columns if one.name in kind] for kind in (model.study.features, model.study.describe)
    )
    site_shares = model.description.site_shares if model.description else {}
    contents = {
        "clusters": ("Clusters", _overview(model)),
        "table-1": ("Table 1: the features", (row for one in features for row in _column(model, one, outcome=False))),
        "outcomes": ("Described columns", (row for one in outcomes for row in _column(model, one, outcome=True))),
        "sites": ("Each site's share of a cluster", ([site, *map(percent, row)] for site, row in site_shares.items())),
        "drift": ("Shift from the frozen centres, as a distance", _shifts(model)),
        "centres": ("Centres", _centres(model)),
    }
    header = ["", *(f"Cluster {n}" for n in range(len(model.clusters)))]
    return {stem: Table(title, header, listed) for stem, (title, rows) in contents.items() if (listed := list(rows))}


def _overview(model: ModelFile) -> Rows:
    description, comparison = model.description, model.validation
    frozen = " in the frozen model" if comparison else ""
    yield [f"Rows{frozen}", *(number(one.size, one.size_margin) for one in model.clusters)]
    if comparison:
        yield [f"Share{frozen}", *map(percent, comparison.frozen_shares)]
    if description:
        yield ["Share (95% interval)", *(with_interval(one, share=True) for one in description.shares)]
        if comparison:
            yield [f"Median distance to the centre{frozen}", *map(number, comparison.frozen_distances)]
        yield ["Median distance to the centre", *map(number, description.distances)]
    yield [
        f"Stability{frozen}",
        *("unknown" if one.stability is None else f"{one.stability:.2f}" for one in model.clusters),
    ]


def _column(model: ModelFile, column: Column, *, outcome: bool) -> Rows:
    feature = model.study.all_features[column.name]
    for position, level in enumerate(feature.levels or ()):
        shares = [one.shares[position] for one in column.clusters]
        if outcome:
            yield [f"{column.name} = {level} (95% interval)", *(with_interval(one, share=True) for one in shares)]
        else:
            yield [f"{column.name} = {level}", *(percent(one.value if one else None) for one in shares)]
    if not feature.levels:
        quartiles = (one.quartiles for one in column.clusters)
        yield [f"{column.name}, median (quartiles)", *(_spread(*three) for three in quartiles)]
    if outcome and not feature.levels:
        kind = "geometric mean" if feature.transform else "mean"
        yield [
            f"{column.name}, {kind} (95% interval)",
            *(with_interval(one.mean, share=False) for one in column.clusters),
        ]
    if any(one.missing for one in column.clusters):
        yield [
            f"{column.name}, missing",
            *(HIDDEN if one.missing is None else f"{one.missing:.0%}" for one in column.clusters),
        ]


def _spread(first: float | None, median: float | None, third: float | None) -> str:
    return number(median) + ("" if first is None or third is None else f" ({number(first)} to {number(third)})")


def _centres(model: ModelFile) -> Rows:
    for position, name in enumerate(model.study.columns):
        yield [name, *(number(one.center[position], one.center_margin[position]) for one in model.clusters)]


def _shifts(model: ModelFile) -> Rows:
    if comparison := model.validation:
        for position, name in enumerate(model.study.columns):
            pairs = zip(comparison.shifts, comparison.shift_margins, strict=True)
            yield [name, *(number(shifts[position], margins[position]) for shifts, margins in pairs)]
