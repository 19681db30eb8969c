"""From all noisy measurements of a numeric column to its description."""

from collections.abc import Sequence

import numpy as np

from covey_core.base.arrays import Floats
from covey_core.disclosure.ranges import spare_rows
from covey_core.disclosure.shapes import RANKS

from . import tuning
from .description import Description, Flaw
from .distribution import bell, reached_bounds
from .sketch import Estimate, Sketch
from .support import AROUND_ZERO
from .tallies import Tally

_INNER_RANK = 0.02  # Arbitrary: the central range holds the fitted values this far out, even if none was seen there.
# Arbitrary: the clipping bounds lie at least so many times as far from the mean as the near bounds. Wider ones keep
# a small far cluster's place better, and let values that no sum has counted weigh more.
_FENCE = 2.0
# Arbitrary: in standard deviations, for rows where the mean and deviation suggest some. Noise gives as many beyond
# one end in 700, and that matters only if a quartile is then placed beyond that end too.
_LIKELY_SIGNIFICANCE = 3.0
_SCORE_SIGNIFICANCE = 3.8  # Arbitrary: higher for a score, whose quartiles often lie at its very ends.
_LEAST_LIKELY = 0.02  # Arbitrary: rows are not suggested where a bell would have a smaller share of them beyond.


def conclude(sketch: Sketch, min_rows: int, tail: float) -> Description:
    """The column's description. Its central range may leave out a share `tail` at each end."""
    if not (estimate := sketch.estimate):
        return _without_spread(sketch, min_rows)
    support = sketch.support
    fitted = sketch.fitted(estimate.mean, estimate.deviation)
    spared = max(float(spare_rows(sketch.n_values, min_rows)), tail * sketch.n_values)
    rank = spared / sketch.n_values
    outer_low, inner_low, median, inner_high, outer_high = fitted.at(
        [rank, _INNER_RANK, 0.5, 1 - _INNER_RANK, 1 - rank]
    )
    seen_low, seen_high = sketch.surveyed_span(spared) if sketch.survey else (outer_low, outer_high)
    low, high = support.widened(min(max(seen_low, outer_low), inner_low), max(min(seen_high, outer_high), inner_high))
    fences = estimate.mean + _FENCE * (estimate.near - estimate.mean)
    floor = max(min(fences[0], estimate.far[0], seen_low, low), support.bounds[0])
    ceiling = min(max(fences[1], estimate.far[1], seen_high, high), support.bounds[1])
    lowest_sure, highest_sure = _sure_bounds(sketch, estimate, min_rows)
    # A false alarm in one tally lies outside what all of them together give.
    lowest, middle, highest = support.rounded(np.array([outer_low, median, outer_high]))
    return Description(
        present=sketch.n_values / sketch.n_rows,
        low=low,
        high=high,
        floor=floor,
        ceiling=ceiling,
        mean=estimate.mean,
        deviation=estimate.deviation,
        error=estimate.error,
        quantiles=fitted.quantiles(support, floor, ceiling),
        step=support.step,
        lowest_sure=min(max(lowest_sure, lowest), middle),
        highest_sure=max(min(highest_sure, highest), middle),
        flaw=Flaw.TOO_NARROW if sketch.is_crowded and not support.feature.sd else None,
    )


def _without_spread(sketch: Sketch, min_rows: int) -> Description:
    """A column in which nothing stood out from the noise, or only zeros."""
    present = sketch.n_values / sketch.n_rows
    if not sketch.best or sketch.best.n_seen < min_rows:
        is_hidden = sketch.has_values and sketch.n_values >= min_rows and not sketch.best
        return Description(present, flaw=Flaw.HIDDEN_BY_NOISE if is_hidden else Flaw.TOO_FEW_VALUES)
    if not sketch.is_all_zeros:
        return Description(present, flaw=Flaw.ONLY_ZEROS_SEEN)
    return Description(
        present=present,
        low=-AROUND_ZERO,
        high=AROUND_ZERO,
        floor=-AROUND_ZERO,
        ceiling=AROUND_ZERO,
        mean=0.0,
        deviation=AROUND_ZERO,
        error=0.0,
        quantiles=np.zeros(len(RANKS)),
        step=0.0,
        lowest_sure=0.0,
        highest_sure=0.0,
        flaw=Flaw.ALL_ZEROS,
    )


def _sure_bounds(sketch: Sketch, estimate: Estimate, min_rows: int) -> tuple[float, float]:
    """The furthest values that rows surely reach. One is infinite, on the wrong side, if nothing is sure."""
    below, above = reached_bounds(sketch.tallies, min_rows)
    low, high = sketch.support.aligned(estimate.mean + estimate.deviation * np.array([-2, 2]))
    is_score = len(sketch.support.cuts_between_steps(low, high, tuning.MOST_SCORE_VALUES)) > 0
    significance = _SCORE_SIGNIFICANCE if is_score else _LIKELY_SIGNIFICANCE
    below = min(below, -_likely_reach(sketch.tallies, estimate, -1, significance))
    above = max(above, _likely_reach(sketch.tallies, estimate, 1, significance))
    return sketch.support.values_at(below, above)


def _likely_reach(tallies: Sequence[Tally], estimate: Estimate, side: int, significance: float) -> float:
    """The furthest cut, times `side`, beyond which all tallies together show rows.

    Each band is weighted by the rows that it would have in a bell, which makes the most of faint counts.
    """
    parts: list[Floats] = []
    for tally in tallies:
        edges = side * tally.edges[::side]
        beyond = 1 - bell(edges, side * estimate.mean, estimate.deviation)
        noises = tally.noises[::side]
        bands = np.array([edges[:-1], beyond[:-1], -np.diff(beyond) / noises, tally.counts[::side] / noises])
        parts.append(bands[:, 1:])  # The first band has no inner edge.
    bands = np.hstack(parts)
    cuts, beyond, weights, scores = bands[:, np.argsort(-bands[0], kind="stable")]
    sure = (weights * scores).cumsum() > significance * np.sqrt((weights**2).cumsum())
    return float(cuts[sure & (beyond >= _LEAST_LIKELY)].max(initial=-np.inf))
