"""The rounds that find roughly where each column's values lie, under noise.

A first look covers every value that a column could have. It is repeated for the columns that it does not show, and
followed by closer looks at those whose values all fall into a band or two.
"""

import math
from collections.abc import Sequence
from itertools import takewhile

import numpy as np

from covey_core.base.arrays import Floats
from covey_core.fitting.budget import Budget
from covey_core.kernels.cpu.columns import ZERO_BIN
from covey_core.queries.statistics import Magnitudes, Total

from . import tuning
from .asking import Allowance, Bands, Question, bands_question, decimals_question, edges_around, file_tallies
from .sketch import Sketch
from .support import Support
from .tallies import FAR_ODDS, LIKELY_ODDS, USUAL_ODDS

# Arbitrary: cuts for logarithms. They are 1 apart where measured things lie, and then reach to the ends of float64.
_FAR_LOGARITHMS = np.array([20.0, 26, 34, 44, 60, 100, 200, 400])
_LOGARITHM_CUTS = np.concatenate([-_FAR_LOGARITHMS[::-1], np.arange(-15.3, 17), _FAR_LOGARITHMS])
# Arbitrary: where values usually lie. Elsewhere a run of bands needs more evidence, since there are so many.
_USUAL_LOGARITHMS = -9, 14
_USUAL_MAGNITUDES = 2.0**-7, 2.0**18
# Arbitrary: the bands over a declared range, and in a zoom. More need fewer rounds, and each holds fewer rows.
_RANGE_BANDS = 12
_ZOOM_BANDS = 24
_OTHER_BANDS = 12  # Derived: so many other occupied bands fit beside a zoom's into the statistic.
_VALUES_PER_SURE_NOISE = 14  # Arbitrary: if a zoom this precise shows little, the values are spread over its bands.
_FEWEST_FOUND = 6  # Derived: in standard deviations. Fewer values would hardly stand out even in one band.
_RAREST_SOUGHT = 0.005  # Arbitrary: a share of the rows. Seeking fewer would cost an empty column's study more rounds.


def first_looks(sketches: Sequence[Sketch], budget: Budget, share: float) -> list[Question]:
    """Questions that cover all that these columns could hold."""
    bounded = [sketch for sketch in sketches if _is_bounded(sketch)]
    unbounded = [sketch for sketch in sketches if not _is_bounded(sketch)]
    questions = []
    if unbounded:
        questions.append(_magnitudes_question(unbounded, share * len(unbounded) / len(sketches)))
    if bounded:
        bands = [whole_range(sketch, _RANGE_BANDS) for sketch in bounded]
        allowance = Allowance.of_exactly(budget, share * len(bounded) / len(sketches))
        questions.append(bands_question(bounded, bands, budget.noise(share, len(sketches)), allowance))
    return questions


def _is_bounded(sketch: Sketch) -> bool:
    """Whether a few dozen bands cover the column: it has a declared range, or holds logarithms."""
    return bool(sketch.support.feature.range or sketch.support.feature.transform)


def whole_range(sketch: Sketch, n_bands: int) -> Bands:
    """Equal bands over a declared range, or else bands over all logarithms."""
    support = Support(sketch.support.feature)  # Without its step, so that every look has the same bands.
    if bounds := support.feature.bounds:
        return Bands(edges_around(np.linspace(*bounds, n_bands + 1)[1:-1], support), odds=LIKELY_ODDS)
    edges = edges_around(_LOGARITHM_CUTS, support)
    usual = (edges[1:] > _USUAL_LOGARITHMS[0]) & (edges[:-1] < _USUAL_LOGARITHMS[1])
    return Bands(edges, odds=np.where(usual, USUAL_ODDS, FAR_ODDS))


def magnitude_edges() -> Floats:
    """The bins of `Magnitudes` as bands."""
    edges: Floats = Magnitudes(columns=[0]).edges[0]
    edges[: ZERO_BIN + 1] *= 1 - 1e-7  # A negative bin holds its upper edge, where a band holds its lower.
    return edges


def _magnitudes_question(sketches: Sequence[Sketch], share: float) -> Question:
    magnitudes = Magnitudes(columns=[sketch.column for sketch in sketches])
    edges = magnitude_edges()
    sizes = abs(edges[:-1] + edges[1:]) / 2
    odds = np.where((_USUAL_MAGNITUDES[0] < sizes) & (sizes < _USUAL_MAGNITUDES[1]), USUAL_ODDS, FAR_ODDS)
    odds[ZERO_BIN] = USUAL_ODDS

    def read(total: Total) -> None:
        counts = total.values.reshape(len(sketches), -1)
        file_tallies(sketches, [Bands(edges, odds=odds)] * len(sketches), counts, np.full(counts.shape, total.noise))

    return Question(magnitudes, share, read)


def further_looks(sketches: Sequence[Sketch], budget: Budget, share: float) -> list[Question]:
    """The next round's questions, for parts of this share. None is left once every column is placed or given up."""
    found: list[Sketch] = []
    lost: list[Sketch] = []
    for sketch in sketches:
        (found if sketch.found else lost).append(sketch)
    questions = _searches(lost, Allowance(budget, tuning.LEAST_SHARE, share * tuning.SEARCH_PART))
    questions += _zooms(found, Allowance(budget, tuning.CHEAP_SHARE, share * tuning.ZOOM_PART))
    undecided = [sketch for sketch in found if not sketch.step_known]
    if questions and undecided:
        noise = min(sketch.n_values for sketch in undecided) / tuning.VALUES_PER_DECIMALS_NOISE
        allowance = Allowance(budget, tuning.LEAST_SHARE, share * tuning.DECIMALS_PART / 2)
        questions.append(decimals_question(undecided, allowance.share(noise, len(undecided))))
    return questions


def _searches(lost: Sequence[Sketch], allowance: Allowance) -> list[Question]:
    """Another first look at as many of these columns as it could show, the fullest first."""
    lost = sorted(lost, key=_unseen_rows, reverse=True)
    noise = allowance.budget.noise(allowance.most)
    worth_it = (_is_worth_a_search(sketch, noise * math.sqrt(n)) for n, sketch in enumerate(lost, 1))
    if not (sought := lost[: sum(takewhile(bool, worth_it))]):
        return []
    share = allowance.share(_unseen_rows(sought[-1]) / tuning.VALUES_PER_SEARCH_NOISE, len(sought))
    return first_looks(sought, allowance.budget, share)


def _zooms(found: Sequence[Sketch], allowance: Allowance) -> list[Question]:
    """A closer look at those of these columns that are crowded into a band or two."""
    closer = [(sketch, cuts) for sketch in found if len(cuts := _closer_cuts(sketch))]
    if not closer:
        return []
    bands = [
        Bands(edges_around(cuts, sketch.support), sketch.sparseness, sketch.sparseness**2, LIKELY_ODDS)
        for sketch, cuts in closer
    ]
    noise = found[0].n_rows / tuning.VALUES_PER_ZOOM_NOISE
    return [bands_question([sketch for sketch, _ in closer], bands, noise, allowance)]


def _unseen_rows(sketch: Sketch) -> float:
    """About how many values may be left to find."""
    n_seen = tally.n_seen if (tally := sketch.best) else 0.0
    return float(max(sketch.n_values - n_seen, sketch.missing.noise, _RAREST_SOUGHT * sketch.n_rows))


def _is_worth_a_search(sketch: Sketch, noise: float) -> bool:
    """Whether another search with this noise could show values, or make it sure that there are too few."""
    n_possible = _unseen_rows(sketch) + 2 * sketch.missing.noise
    return n_possible > max(_FEWEST_FOUND * noise, 2 * _RAREST_SOUGHT * sketch.n_rows)


def _closer_cuts(sketch: Sketch) -> Floats:
    """Cuts for a closer look at a column whose values, apart from 0, lie in two neighbouring bands. Or else none."""
    tally = sketch.best
    assert tally
    full = tally.crowded_bands(tally.firm_others)
    latest = sketch.tallies[-1]
    is_wide = tally is not latest and sketch.n_values > _VALUES_PER_SURE_NOISE * latest.noises[0]
    if is_wide or not len(full):
        return np.empty(0)
    if all(sketch.support.holds_one_value(*tally.edges[band : band + 2]) for band in full):
        return np.empty(0)
    low = tally.edges[full[0]]
    high = tally.edges[full[-1] + 1]
    if high - low < tuning.FINEST_BAND * max(abs(low), abs(high)):
        return np.empty(0)
    # What fills two bands is seldom far narrower than they are, and thin bands would drown in the noise.
    cuts = np.linspace(low, high, _ZOOM_BANDS // len(full) + 1)
    around = low + (high - low) * np.array([-1.5, -0.5, -0.15, 1.15, 1.5, 2.5])  # For values too few to be seen.
    others = np.setdiff1d(np.flatnonzero(tally.occupied), full)
    others = others[np.argsort(-tally.counts[others], kind="stable")[:_OTHER_BANDS]]
    return np.concatenate([cuts, around, tally.edges[others], tally.edges[others + 1]])
