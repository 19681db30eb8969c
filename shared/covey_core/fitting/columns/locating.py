"""The rounds that find roughly where each column's values lie, under noise.

A first look covers every value that a column could have. It is repeated for the columns that it does not show, and
followed by closer looks at those whose values all fall into a band or two.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from covey_core.base.arrays import Floats
from covey_core.fitting.budget import Budget
from covey_core.kernels.cpu.columns import ZERO_BIN
from covey_core.queries.statistics import Magnitudes, Total

from . import tuning
from .asking import Allowance, Bands, Question, bands_question, decimals_question, edges_around
from .sketch import Sketch, without_zeros
from .tallies import FAR_ODDS, USUAL_ODDS, Tally, occupied_bands

# Cuts for logarithms: close where measured things lie, and then out to the ends of float64.
_FAR_LOGARITHMS = np.array([20.0, 26, 34, 44, 60, 100, 200, 400])
_LOGARITHM_CUTS = np.concatenate([-_FAR_LOGARITHMS[::-1], np.arange(-15.3, 17), _FAR_LOGARITHMS])
_USUAL_LOGARITHMS = -9, 14
_USUAL_MAGNITUDES = 2.0**-7, 2.0**18


def first_looks(sketches: Sequence[Sketch], noise: float, allowance: Allowance) -> list[Question]:
    """Questions that cover all that these columns could hold, with about this noise in each count."""
    bounded = [sketch for sketch in sketches if sketch.support.feature.bounds or sketch.support.feature.transform]
    unbounded = [
        sketch for sketch in sketches if not (sketch.support.feature.bounds or sketch.support.feature.transform)
    ]
    share = allowance.share(noise, len(sketches))
    questions = []
    if unbounded:
        questions.append(_magnitudes_question(unbounded, share * len(unbounded) / len(sketches)))
    if bounded:
        part = share * len(bounded) / len(sketches)
        bands = [whole_range(sketch, tuning.RANGE_BANDS) for sketch in bounded]
        questions.append(bands_question(bounded, bands, noise, replace(allowance, least=part, most=part)))
    return questions


def whole_range(sketch: Sketch, n_bands: int) -> Bands:
    """Equal bands over a declared range, or else bands over all logarithms."""
    if bounds := sketch.support.feature.bounds:
        return Bands(edges_around(np.linspace(*bounds, n_bands + 1)[1:-1], sketch))
    edges = edges_around(_LOGARITHM_CUTS, sketch)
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
        histograms = total.values.reshape(len(sketches), -1)
        for sketch, histogram in zip(sketches, histograms, strict=True):
            sketch.add_missing(histogram[-1], total.noise)
            sketch.first_look = sketch.first_look.with_more(histogram[:-1], total.noise)
        looks = [sketch.first_look for sketch in sketches]
        occupied = occupied_bands(np.array([look.values / look.noise for look in looks]), odds)
        for sketch, look, bands in zip(sketches, looks, occupied, strict=True):
            sketch.tallies.clear()  # The sum of all looks replaces the earlier ones.
            sketch.add_tally(Tally(edges, look.values, np.full(len(bands), look.noise), bands))

    return Question(magnitudes, share, read)


def further_looks(sketches: Sequence[Sketch], budget: Budget, search_share: float, zoom_share: float) -> list[Question]:
    """The next round's questions, within these shares. None is left once every column is placed or given up."""
    questions = []
    found = [sketch for sketch in sketches if sketch.found]
    lost = [sketch for sketch in sketches if not sketch.found]
    if lost := [sketch for sketch in lost if _is_worth_a_search(sketch, budget.noise(search_share, len(lost)))]:
        noise = min(_unseen_rows(sketch) for sketch in lost) / tuning.VALUES_PER_SEARCH_NOISE
        questions += first_looks(lost, noise, Allowance(budget, tuning.LEAST_SHARE, search_share))
    closer = [(sketch, cuts) for sketch in found if len(cuts := _closer_cuts(sketch))]
    if closer:
        narrow = [sketch for sketch, _ in closer]
        bands = [_closer_bands(sketch, cuts) for sketch, cuts in closer]
        noise = narrow[0].n_rows / tuning.VALUES_PER_ZOOM_NOISE
        least = min(budget.share_for(noise / tuning.CHEAP_PRECISION, len(narrow)), tuning.CHEAP_SHARE)
        questions.append(bands_question(narrow, bands, noise, Allowance(budget, least, zoom_share)))
    undecided = [sketch for sketch in found if not sketch.step_known]
    if questions and undecided:
        noise = min(sketch.n_values for sketch in undecided) / tuning.VALUES_PER_DECIMALS_NOISE
        allowance = Allowance(budget, tuning.LEAST_SHARE, zoom_share * tuning.DECIMALS_PER_ZOOM)
        questions.insert(0, decimals_question(undecided, allowance.share(noise, len(undecided))))
    return questions


def _unseen_rows(sketch: Sketch) -> float:
    """About how many values may be left to find."""
    n_seen = tally.n_seen if (tally := sketch.best) else 0.0
    return float(max(sketch.n_values - n_seen, sketch.missing.noise))


def _is_worth_a_search(sketch: Sketch, noise: float) -> bool:
    """Whether another search with this noise could show values, or make it sure that there are too few."""
    n_possible = _unseen_rows(sketch) + 2 * sketch.missing.noise
    return n_possible > max(tuning.FEWEST_FOUND * noise, tuning.RAREST_SOUGHT * sketch.n_rows)


def _closer_cuts(sketch: Sketch) -> Floats:
    """Cuts for a closer look at a column whose values, apart from 0, lie in two neighbouring bands. Or else none."""
    tally = sketch.best
    assert tally
    seen = np.append(without_zeros(tally, tally.firm, sketch.support), 0)
    pair = int((seen[:-1] + seen[1:]).argmax())
    full = pair + np.flatnonzero(seen[pair : pair + 2])
    looked_in_vain = tally is not sketch.tallies[-1]
    if looked_in_vain or seen[full].sum() < tuning.CROWDED_SHARE * seen.sum():
        return np.empty(0)
    if all(sketch.support.holds_one_value(*tally.edges[band : band + 2]) for band in full):
        return np.empty(0)
    low = tally.edges[full[0]]
    high = tally.edges[full[-1] + 1]
    if high - low < tuning.FINEST_BAND * max(abs(low), abs(high)):
        return np.empty(0)
    # A logarithm that fills two bands is seldom far narrower, and thin bands would drown in the noise.
    cuts = np.linspace(low, high, tuning.ZOOM_BANDS + 1 if len(full) > 1 else 2 * tuning.ZOOM_BANDS + 1)
    others = np.setdiff1d(np.flatnonzero(tally.occupied), full)
    others = others[np.argsort(-tally.counts[others], kind="stable")[: tuning.OTHER_BANDS]]
    return np.concatenate([cuts, tally.edges[others], tally.edges[others + 1]])


def _closer_bands(sketch: Sketch, cuts: Floats) -> Bands:
    weight = min(sketch.n_rows / sketch.n_values, tuning.MOST_WEIGHT)
    return Bands(edges_around(cuts, sketch), weight, weight**2, tuning.ZOOM_ODDS)
