"""The part of a model's report that says how far to trust its clusters."""

from collections.abc import Iterator
from itertools import pairwise

from covey_core.sections.numbers import number
from covey_core.sections.parts import Figure
from covey_core.sections.svg import INK, MUTED, Canvas, cluster_colour, linear, round_ticks

from .figures import MAX_CLUSTERS, canvas_by_cluster
from .result import ModelFile


def stability(model: ModelFile) -> Iterator[Figure]:
    """A bar for each cluster's stability."""
    values = [one.stability for one in model.clusters[:MAX_CLUSTERS]]
    if any(value is not None for value in values):
        canvas, heights, base = canvas_by_cluster("Stability", len(values))
        x = linear(0, 1, 80, 300)
        canvas.axis({x(tick): f"{tick:g}" for tick in (0, 0.25, 0.5, 0.75, 1)}, base, 80, 300, 28)
        for cluster, (value, y) in enumerate(zip(values, heights, strict=True)):
            if value is None:
                canvas.text(84, y, "unknown", fill=MUTED, font_size=11)
            else:
                canvas.box(80, y - 5, max(x(value) - 80, 2), 10, cluster_colour(cluster))
        caption = "At 0 a cluster's weakest boundary runs through a crowd; at 1, through empty space."
        yield Figure("stability", str(canvas), caption)


def choice_of_k(model: ModelFile) -> Iterator[Figure]:
    """The score of each number of clusters that was compared."""
    curve = model.curve
    if not curve:
        return
    canvas = Canvas("The choice of k", 320, 200)
    best = max(curve, key=lambda one: one.score)
    x = linear(curve[0].k, curve[-1].k, 52, 300)
    y = linear(0, max(best.score, 1e-9), 160, 36)
    canvas.text(8, 12, "Score by number of clusters", font_weight="bold")
    for tick in round_ticks(0, best.score, 4):
        canvas.line(44, y(tick), 308, y(tick))
        canvas.text(40, y(tick), number(tick), "end", MUTED)
    canvas.axis({x(k): f"{k:.0f}" for k in round_ticks(curve[0].k, curve[-1].k, 10) if k == round(k)}, 160, 44, 308)
    for one, following in pairwise(curve):
        canvas.line(x(one.k), y(one.score), x(following.k), y(following.score), MUTED)
    for one in curve:
        canvas.add("circle", cx=x(one.k), cy=y(one.score), r=5 if one is best else 2.5, fill=INK)
    yield Figure("choice-of-k", str(canvas), "Spread between clusters over spread within. The highest was chosen.")
