"""The report's figures. Each function yields nothing if the model has nothing for it to show."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from covey_core.base.arrays import Floats
from covey_core.disclosure.description import Column, Estimate
from covey_core.disclosure.values import transformed
from covey_core.sections.numbers import HIDDEN, file_stem, number
from covey_core.sections.parts import Figure
from covey_core.sections.svg import INK, LETTER, MUTED, RULE, Canvas, cluster_colour, linear, round_ticks, shortened

from .differences import standardised_centers
from .result import ModelFile
from .table_one import mean_words

# The most that the figures show.
MAX_CLUSTERS = 100
_MAX_COLUMNS = 60
_MAX_LEVELS = 6

_ALL_ROWS = "#9aa5b1"
_BLUE = np.array([33, 102, 172])
_RED = np.array([178, 24, 43])


def _shade(deviation: float) -> str:
    """The colour for so many standard deviations: blue below the mean, red above it, and grey if hidden."""
    if np.isnan(deviation):
        return "#eceff1"
    strength = min(abs(deviation) / 2, 1)
    return "#" + "".join(f"{round(part):02x}" for part in 250 + strength * ((_RED if deviation > 0 else _BLUE) - 250))


def heat_map(model: ModelFile) -> Iterator[Figure]:
    """The centres as a coloured table, of the columns in which they lie farthest from the mean."""
    deviations = standardised_centers(model)
    k = min(len(model.clusters), MAX_CLUSTERS)
    shown = sorted(np.argsort(-np.nan_to_num(abs(deviations)).max(axis=0), kind="stable")[:_MAX_COLUMNS])
    columns = model.study.columns
    with_values = k <= 14
    names = [shortened(columns[j]) for j in shown]
    left = 16 + LETTER * max(7, *map(len, names))
    width = 62 if with_values else 18
    top = 30
    canvas = Canvas("Cluster profiles", left + max(k * width, 230) + 20, top + 22 * len(shown) + 52)
    canvas.text(left - 8, 13, "cluster", "end", MUTED)
    for c in range(k):
        canvas.text(left + (c + 0.5) * width, 13, str(c), "middle", font_size=12 if with_values else 10)
        canvas.box(left + c * width, 23, width - 1, 4, cluster_colour(c))
    for row, (j, name) in enumerate(zip(shown, names, strict=True)):
        canvas.text(left - 8, top + 22 * row + 11, name, "end")
        for c, deviation in enumerate(deviations[:k, j]):
            canvas.box(left + c * width, top + 22 * row, width - 1, 21, _shade(deviation))
            if with_values:
                ink = "white" if abs(deviation) > 1.2 else INK
                canvas.text(
                    left + (c + 0.5) * width, top + 22 * row + 11, number(model.clusters[c].center[j]), "middle", ink
                )
    y = top + 22 * len(shown) + 14
    for step, deviation in enumerate(np.linspace(-2, 2, 21)):
        canvas.box(left + 10 * step, y, 10.5, 10, _shade(deviation))
    for x, words, anchor in ((0, "−2 SD", "start"), (105, "mean", "middle"), (210, "+2 SD", "end")):
        canvas.text(left + x, y + 22, words, anchor, MUTED)
    caption = (
        "Each centre against the mean of all rows, in their standard deviations. A number's centre is its mean, which "
        "is geometric after a logarithm, and a level's is its share. Grey is unknown, or mostly noise."
    )
    yield Figure("profiles", str(canvas), caption)


def cluster_map(model: ModelFile) -> Iterator[Figure]:
    """The rows' density on a plane, coloured by cluster."""
    plane = model.description.map if model.description else None
    if not plane:
        return
    side = 480
    left = 30
    canvas = Canvas("A map of the clusters", side + left + 12, side + 44)
    bin_side = side / plane.n_bins
    canvas.box(left, 10, side, side, "white", stroke=RULE)
    densest = {(x, y): (cluster, rows) for cluster, x, y, rows in sorted(plane.cells, key=lambda one: one[3])}
    most = max((rows for _, rows in densest.values()), default=1) or 1
    for (x, y), (cluster, rows) in densest.items():
        opacity = 0.15 + 0.85 * (rows / most) ** 0.6
        canvas.box(
            left + x * bin_side,
            10 + side - (y + 1) * bin_side,
            bin_side,
            bin_side,
            cluster_colour(cluster),
            fill_opacity=opacity,
            shape_rendering="crispEdges",
        )
    for cluster, (across, up) in reversed(list(enumerate(plane.centers))):
        at = left + across * bin_side, 10 + side - up * bin_side
        canvas.add("circle", cx=at[0], cy=at[1], r=9, fill="white", stroke=cluster_colour(cluster), stroke_width=2)
        canvas.text(*at, str(cluster), "middle", font_size=11)
    horizontal, vertical = (_direction(model.study.columns, np.array(axis)) for axis in plane.axes)
    canvas.text(left + side / 2, side + 26, horizontal, "middle", MUTED)
    canvas.text(-side / 2 - 10, 14, vertical, "middle", MUTED, transform="rotate(-90)")
    caption = (
        "Released densities on the plane in which the centres differ most. A cell has the colour of its most frequent "
        "cluster; sparse cells are blank."
    )
    yield Figure("map", str(canvas), caption)


def _direction(columns: list[str], axis: Floats) -> str:
    """A label for one of the map's axes, from the columns that weigh most in it."""
    strongest = [j for j in np.argsort(-abs(axis), kind="stable")[:3] if abs(axis[j]) > abs(axis).max() / 3]
    return ", ".join(f"{'more' if axis[j] > 0 else 'less'} {shortened(columns[j], 17)}" for j in strongest) + " →"


def distributions(model: ModelFile) -> Iterator[Figure]:
    """Each numeric feature's histogram; where the noise allows none, its quartiles in each cluster."""
    features = model.study.features
    columns = model.description.columns if model.description else []
    numeric = [one for one in columns if one.name in features and not features[one.name].levels]
    for position, column in enumerate(numeric[:_MAX_COLUMNS]):
        stem = f"{position + 1}-{file_stem(column.name)}".strip("-")
        if column.edges:
            counts = [one.histogram for one in column.clusters]
            colours = list(map(cluster_colour, range(len(counts))))
            yield Figure(f"histogram-{stem}", _histogram(model, column.name, column.edges, counts, colours))
        elif pooled := column.pooled_histogram:
            svg = _histogram(model, column.name, pooled.edges, [pooled.rows], [_ALL_ROWS])
            yield Figure(f"histogram-{stem}", svg, "All rows.")
        elif any(one.quartiles[1] is not None for one in column.clusters):
            yield Figure(f"quartiles-{stem}", _boxes(column), "Medians and quartiles.")


def _boxes(column: Column) -> str:
    """A plot as SVG, with a box from each cluster's first quartile to its third."""
    canvas, heights, base = canvas_by_cluster(column.name, len(column.clusters))
    known = [value for one in column.clusters for value in one.quartiles if value is not None]
    x = linear(min(known), max(known), 80, 300)
    canvas.axis({x(tick): number(tick) for tick in round_ticks(min(known), max(known), 5)}, base, 80, 300, 28)
    for cluster, (summary, y) in enumerate(zip(column.clusters, heights, strict=True)):
        first, median, third = summary.quartiles
        if first is not None and third is not None:
            canvas.box(x(first), y - 4, x(third) - x(first), 8, cluster_colour(cluster))
        if median is None:
            canvas.text(84, y, HIDDEN, fill=MUTED, font_size=11)
        else:
            canvas.line(x(median), y - 6, x(median), y + 6, INK, stroke_width=2)
    return str(canvas)


def _histogram(
    model: ModelFile, name: str, edges_in_data_units: list[float], layers: list[list[int]], colours: list[str]
) -> str:
    """One feature's stacked histogram as SVG, with the marks of the model's rule."""
    logarithmic = model.study.features[name].transform
    edges = transformed(logarithmic, np.array(edges_in_data_units))
    counts = np.array(layers)
    canvas = Canvas(f"Histogram of {name}", 320, 180)
    base = 150
    tallest = counts.sum(axis=0).max()
    x = linear(edges[0], edges[-1], 20, 300)
    height = linear(0, tallest, 0, 105)
    canvas.text(20, 12, shortened(name, 22) + (" (log scale)" if logarithmic else ""), font_weight="bold")
    canvas.text(300, 12, f"peak {tallest:,}", "end", MUTED)
    for rows, below, colour in zip(counts, counts.cumsum(axis=0), colours, strict=True):
        for (start, end), n, top in zip(pairwise(edges), rows, below, strict=True):
            if n:
                canvas.box(x(start), base - height(top), x(end) - x(start) - 0.6, height(n), colour)
    marks = model.rule.marks(model.study, name)
    for start, end in np.clip(marks.runs, edges[0], edges[-1]).reshape(-1, 2):
        canvas.box(x(start) + 1, 32, x(end) - x(start) - 2, 4, INK)
    for cut in np.clip(marks.cuts, edges[0], edges[-1]):
        canvas.line(x(cut), 30, x(cut), base, INK, stroke_dasharray="4 3", stroke_width=1.5)
    first, *_, last = edges_in_data_units
    labels = np.array(round_ticks(first, last, 5))
    if logarithmic:
        inside = np.interp(np.linspace(edges[0], edges[-1], 11)[1::2], edges, edges_in_data_units)
        labels = np.array([float(f"{value:.2g}") for value in inside]).clip(first, last)
    ticks = zip(transformed(logarithmic, labels), labels, strict=True)
    canvas.axis({x(at): number(label) for at, label in ticks}, base, 20, 300)
    return str(canvas)


def outcomes(model: ModelFile) -> Iterator[Figure]:
    """Each described column's mean or shares by cluster, with their intervals."""
    columns = model.description.columns if model.description else []
    described = [one for one in columns if one.name in model.study.describe]
    plots: list[tuple[str, list[Estimate | None], bool]] = []
    for column in described:
        levels = list(enumerate(model.study.describe[column.name].levels or ()))
        for position, level in levels[1:] if len(levels) == 2 else levels[:_MAX_LEVELS]:
            plots.append((f"{column.name} = {level}", [one.shares[position] for one in column.clusters], True))
        if not levels:
            plots.append(
                (f"{column.name}, {mean_words(model, column.name)}", [one.mean for one in column.clusters], False)
            )
    for position, (title, estimates, share) in enumerate(plots[:_MAX_COLUMNS]):
        yield Figure(f"outcome-{position + 1}-{file_stem(title)}".strip("-"), _intervals(title, estimates, share))


def canvas_by_cluster(title: str, n_clusters: int) -> tuple[Canvas, list[float], float]:
    """A canvas with a labelled line per cluster, those lines' heights, and the axis's."""
    step = 22 if n_clusters <= 12 else 13
    heights = [38 + step * float(n) for n in range(n_clusters)]
    base = 32 + step * n_clusters + 4
    canvas = Canvas(title, 320, base + 28)
    canvas.text(8, 12, shortened(title, 42), font_weight="bold")
    for cluster, y in enumerate(heights):
        canvas.text(64, y, f"cluster {cluster}", "end", MUTED, font_size=11)
    return canvas, heights, base


def _intervals(title: str, estimates: Sequence[Estimate | None], share: bool) -> str:
    """A plot as SVG, with a point and an interval for each cluster."""
    canvas, heights, base = canvas_by_cluster(title, len(estimates))
    ends = [end for one in estimates if one for end in (one.low, one.high)] or [0, 1]
    low = 0 if share else min(ends)
    high = max(ends)
    x = linear(low, high, 80, 300)
    canvas.axis({x(t): f"{100 * t:.3g}%" if share else number(t) for t in round_ticks(low, high, 5)}, base, 80, 300, 28)
    for cluster, (estimate, y) in enumerate(zip(estimates, heights, strict=True)):
        if estimate:
            canvas.line(x(estimate.low), y, x(estimate.high), y, cluster_colour(cluster), stroke_width=2)
            canvas.add("circle", cx=x(estimate.value), cy=y, r=4, fill=cluster_colour(cluster))
        else:
            canvas.text(84, y, HIDDEN, fill=MUTED, font_size=11)
    return str(canvas)
