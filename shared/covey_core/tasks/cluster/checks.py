"""The part of a model's report that says how far to trust its clusters."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from covey_core.base.arrays import Floats
from covey_core.disclosure.curve import REPRODUCIBLE, Choice
from covey_core.sections.parts import Figure, Gallery, Section, Table
from covey_core.sections.svg import INK, MUTED, Canvas, cluster_colour, linear, round_ticks

from .figures import MAX_CLUSTERS, canvas_by_cluster
from .result import ModelFile
from .tables import Line

_TICKS = 0, 0.25, 0.5, 0.75, 1


def reproducibility_line(model: ModelFile) -> Iterator[Line]:
    """The line for a table of clusters, if any has a figure."""
    if not np.isnan(model.reproducibility).all():
        yield ["Reproducibility", *(_proportion(one.reproducibility) for one in model.clusters)]


def verdict(model: ModelFile) -> str:
    """Whether the clusters would come back, in two sentences."""
    overlaps = model.reproducibility
    if np.isnan(overlaps).all():
        return "The reproducibility of these clusters was not estimated."
    n_reproducible = np.count_nonzero(overlaps >= REPRODUCIBLE)
    lowest = np.nanmin(overlaps)
    highest = np.nanmax(overlaps)
    span = f"{lowest:.2f}" if lowest == highest else f"{lowest:.2f} to {highest:.2f}"
    rerun = "resampled patients with fresh noise" if model.study.private else "resampled patients"
    return (
        f"{n_reproducible} of {len(overlaps)} cluster(s) should come back if the study is repeated. Reproducibility "
        f"is {span}: a cluster's expected overlap with its match in a rerun on {rerun}, where 1 is the same patients "
        f"and {REPRODUCIBLE} is the usual bar."
    )


def checks_section(model: ModelFile) -> Iterator[Section]:
    """Reproducibility, separation and the choice of k, as far as the model has them."""
    reproducibility = "Expected Jaccard overlap with the match in a rerun. The dashed line is the usual bar."
    separation = (
        "At 0 a cluster's weakest boundary runs through a crowd; at 1, through empty space. Segments of a continuum "
        "have no separation, and can still be reproducible."
    )
    plots = [
        *_bars("reproducibility", "Reproducibility", model.reproducibility, reproducibility, REPRODUCIBLE),
        *_bars("stability", "Separation", model.stabilities, separation),
        *_choice_of_k(model),
    ]
    if model.curve:
        yield Section("How far to trust it", [Gallery(plots), how_k_was_chosen(model), curve_table(model)])
    elif plots:
        yield Section("How far to trust it", [Gallery(plots)])


def how_k_was_chosen(model: ModelFile) -> str:
    """A sentence for the methods."""
    span = f"from {model.curve[0].k} to {model.curve[-1].k}"
    if model.curve[0].reproducibility is None:
        return f"k was chosen {span} by the Calinski-Harabasz index."
    rule = (
        "as the value at which the fit stops improving sharply or, failing one, as the largest whose mean "
        f"reproducibility reached {REPRODUCIBLE} or came nearest to it"
    )
    if model.chosen_k:
        return f"k was chosen {span}, {rule}."
    return f"The analyst chose k among the models {span}."


def curve_table(model: ModelFile) -> Table:
    """The fit and the reproducibility of each k that was compared."""
    lines = [
        ["variance left", *(f"{one.unexplained:.1%}" for one in model.curve)],
        ["score", *(f"{one.score:.3g}" for one in model.curve)],
    ]
    if model.curve[0].reproducibility is not None:
        lines.append(["mean reproducibility", *map(_mean_reproducibility, model.curve)])
    return Table("choice-of-k", "The choice of k", ["k", *(str(one.k) for one in model.curve)], lines)


def _mean_reproducibility(choice: Choice) -> str:
    if not choice.at_least:
        return _proportion(choice.reproducibility)
    return f"at least {choice.reproducibility:g}" if choice.reproducibility else "under 0.5"


def _proportion(value: float | None) -> str:
    return "unknown" if value is None else f"{value:.2f}"


def _bars(stem: str, title: str, values: Floats, caption: str, bar: float | None = None) -> Iterator[Figure]:
    """A bar from 0 to 1 for each cluster, unless all are unknown."""
    shown = values[:MAX_CLUSTERS]
    if np.isnan(shown).all():
        return
    canvas, heights, base = canvas_by_cluster(title, len(shown))
    x = linear(0, 1, 80, 300)
    canvas.axis({x(tick): f"{tick:g}" for tick in _TICKS}, base, 80, 300, 28)
    for cluster, (value, y) in enumerate(zip(shown, heights, strict=True)):
        if np.isnan(value):
            canvas.text(84, y, "unknown", fill=MUTED, font_size=11)
        else:
            canvas.box(80, y - 5, max(x(value) - 80, 2), 10, cluster_colour(cluster))
    if bar:
        canvas.line(x(bar), 26, x(bar), base, INK, stroke_dasharray="4 3")
    yield Figure(stem, str(canvas), caption)


def _choice_of_k(model: ModelFile) -> Iterator[Figure]:
    """The variance that each k explains, and its clusters' mean reproducibility."""
    curve = model.curve
    if not curve:
        return
    canvas = Canvas("The choice of k", 320, 220)
    x = linear(curve[0].k, curve[-1].k, 52, 300)
    y = linear(0, 1, 180, 52)
    canvas.text(8, 12, "By number of clusters", font_weight="bold")
    for tick in _TICKS:
        canvas.line(44, y(tick), 308, y(tick))
        canvas.text(40, y(tick), f"{tick:g}", "end", MUTED)
    canvas.axis({x(k): f"{k:.0f}" for k in round_ticks(curve[0].k, curve[-1].k, 10) if k == round(k)}, 180, 44, 308)

    series = {"variance explained": [1 - one.unexplained for one in curve]}
    if curve[0].reproducibility is not None:
        series["mean reproducibility"] = [one.reproducibility or 0 for one in curve]
    for position, (name, values) in enumerate(series.items()):
        colour = (MUTED, INK)[position]
        canvas.add("circle", cx=12 + 150 * position, cy=32, r=3.5, fill=colour)
        canvas.text(20 + 150 * position, 32, name, fill=colour, font_size=11)
        points = [(x(one.k), y(value)) for one, value in zip(curve, values, strict=True)]
        for start, end in pairwise(points):
            canvas.line(*start, *end, colour)
        for one, (across, up) in zip(curve, points, strict=True):
            canvas.add("circle", cx=across, cy=up, r=5.5 if one.k == len(model.clusters) else 2.5, fill=colour)
    caption = "The large points are this model's."
    if bounded := [str(one.k) for one in curve if one.at_least]:
        caption += f" At k = {', '.join(bounded)} a cluster is small, so reproducibility is only a lower bound."
    yield Figure("choice-of-k", str(canvas), caption)
