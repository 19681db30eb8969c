"""Quartiles as they may be published: possible values, far from the extremes, and without spare digits."""

import math

import numpy as np

from covey_core.base.arrays import Array, Floats
from covey_core.design.privacy import Privacy

from .description import Interval, Summary
from .digits import power_of_ten_below, round_to, significant, step_below
from .distributions import QUARTILES, Distribution
from .dominance import is_screened
from .figures import SURE_DIGITS
from .significance import Z
from .summaries import MAX_SHARE_ERROR, epsilon_to_show, hidden_by_noise, round_down, round_up
from .values import PossibleValues

_MOST_MOVED = 1.5  # Arbitrary: in standard errors. More shows more quartiles, which lean further inward.
# Fitted: benchmarks/studies.py and other columns of its tables, as is the next. Both are in spreads of the values.
_FURTHEST_MOVED = 0.5
_WIDEST_DOUBT = 1.5  # From an outer quartile to the further end of its 95% interval.
_UNPROVEN = 1.2  # Arbitrary: how much less noise it is taken to need that rows are sure to reach a median.
_FINEST = 0.01  # Arbitrary: of a value, or of the quartiles' distance. Further digits tell a reader nothing.
# Fitted: benchmarks/study_intervals.py, as are the next two. Lengths are parts of the distance between the quartiles.
_WIDEST_TENS = 0.5  # Values are heaped on every tenth step only if those are this close.
_WIDEST_UNKNOWN_STEP = 0.2  # A step that has not been found is no longer than this.
_LARGEST_HEAP = 0.15  # As a share of the values.


def with_quartiles(
    summary: Summary, distribution: Distribution, possible: PossibleValues, count_noise: float, privacy: Privacy
) -> Summary:
    """The summary with a group's quartiles. `count_noise` is that of the number of values below the median."""
    n_values = distribution.n_values
    if hidden := hidden_by_noise(summary, "quartiles", count_noise, n_values, privacy):
        return hidden

    found = distribution.quantiles(QUARTILES)
    steps = _steps(distribution, possible, privacy)
    rounded = _within_reach(round_to(possible.in_data_units(possible.nearest(found)), steps), steps, possible)
    rounded = np.maximum.accumulate(rounded)  # Two quartiles with different steps could otherwise change places.

    shown = n_values * np.minimum(QUARTILES, 1 - QUARTILES) >= privacy.min_rows
    if count_noise:
        clear = _stand_out(distribution, possible) & _are_placed(distribution, possible)
        shown &= clear
        if not clear[1] and (needed := epsilon_to_show(_UNPROVEN * MAX_SHARE_ERROR, privacy)):
            summary = summary.needing("quartiles", needed)
    quartiles = [significant(value, SURE_DIGITS) if show else None for value, show in zip(rounded, shown, strict=True)]

    interval = None
    # The interval's ends are quantiles too, so they need as many rows beyond them.
    if quartiles[1] is not None and n_values / 2 - Z * math.sqrt(n_values) / 2 >= privacy.min_rows:
        interval = _median_interval(distribution, possible, quartiles[1], steps[1])
    return summary.replace(quartiles=quartiles, median_interval=interval)


def _stand_out(distribution: Distribution, possible: PossibleValues) -> Array:
    """Whether each noisy quartile is worth showing, even if it has to be moved within the rows' sure reach."""
    rank_errors = distribution.rank_errors(QUARTILES)
    lowest, highest = (distribution.quantiles(QUARTILES + side * _MOST_MOVED * rank_errors) for side in (-1, 1))
    lowest[1], highest[1] = _median_span(distribution, possible)
    below, above = possible.cuts_around(np.array([possible.lowest_sure, possible.highest_sure]))
    within_reach = (lowest <= above[1]) & (highest >= below[0])
    clear: Array = within_reach & ((rank_errors <= MAX_SHARE_ERROR) | (QUARTILES == 0.5))
    return clear


def _are_placed(distribution: Distribution, possible: PossibleValues) -> Array:
    """Whether each noisy quartile's value is about known, and need not be moved far to where rows surely reach.

    In a long tail, or beyond the last cut, a small error in rank is a large one in value. Only the median has an
    interval that would show it.
    """
    found = distribution.quantiles(QUARTILES)
    below, above = possible.cuts_around(found)
    # A wide cluster has its own spread, by the nearer quartile, since the other may be the one that is astray.
    spreads = np.maximum(max(possible.spread, 2 * np.diff(found).min()), above - below)
    rank_margins = Z * distribution.rank_errors(QUARTILES)
    doubts = np.maximum(
        found - distribution.quantiles(QUARTILES - rank_margins),
        distribution.quantiles(QUARTILES + rank_margins) - found,
    )
    values = possible.nearest(found)
    moves = np.maximum(possible.lowest_sure - values, values - possible.highest_sure)
    placed: Array = (moves <= _FURTHEST_MOVED * spreads) & ((doubts <= _WIDEST_DOUBT * spreads) | (QUARTILES == 0.5))
    return placed


def quantile_errors(distribution: Distribution, ranks: Floats) -> Floats:
    """The standard errors of quantiles. Of exact counts, they are at least half of the distance between the knots.

    Between those a quantile is interpolated, and its further digits would count the few rows outside them.
    """
    values = distribution.quantiles(ranks)
    rank_errors = distribution.rank_errors(ranks)
    # The nearer side counts, since the other may reach across a gap between two groups of values.
    errors = np.minimum(
        values - distribution.quantiles(ranks - rank_errors), distribution.quantiles(ranks + rank_errors) - values
    )
    if distribution.errors.any():
        return errors
    start, end, _ = distribution.brackets(ranks)
    return np.maximum(errors, (end - start) / 2)


def _steps(distribution: Distribution, possible: PossibleValues, privacy: Privacy) -> Floats:
    """What each quartile is a multiple of, in the data's units."""
    values = distribution.quantiles(QUARTILES)
    finest = np.maximum(_FINEST * np.minimum(np.ptp(values), abs(values)), possible.hair)
    errors = np.maximum(quantile_errors(distribution, QUARTILES), finest)
    if possible.encoding.features[possible.feature].transform:
        # A larger error could round a value to where it has no logarithm.
        errors = possible.in_data_units(values + errors.clip(max=0.5)) - possible.in_data_units(values)
    if is_screened(privacy):
        steps = power_of_ten_below(errors) if possible.step else step_below(errors)
    else:  # No digit tells too much here, so rounding only has to keep the figure short.
        steps = power_of_ten_below(errors if privacy.level == "private" else errors / 3)
    if not possible.step:
        return steps.clip(1e-300)
    multiples = steps / possible.step
    return np.where((multiples > 1) & np.isclose(multiples, multiples.round()), steps, possible.step)


def _within_reach(rounded: Floats, steps: Floats, possible: PossibleValues) -> Floats:
    """Rounded values in the data's units, moved inward to the nearest steps that rows surely reach."""
    sure = np.array([possible.lowest_sure - possible.hair, possible.highest_sure + possible.hair])
    lowest, highest = possible.within_declared_range(possible.in_data_units(sure))
    if lowest <= rounded.min() and rounded.max() <= highest:
        return rounded
    for _ in range(SURE_DIGITS):  # A narrow reach may hold no multiple of a step.
        too_coarse = round_up(lowest, steps) > round_down(highest, steps)
        if not too_coarse.any():
            break
        steps = np.where(too_coarse, power_of_ten_below(steps / 2), steps)
    return rounded.clip(round_up(lowest, steps), round_down(highest, steps))


def _with_heaps(ends: Floats, distribution: Distribution, possible: PossibleValues) -> Floats:
    """A noisy interval, out to the next round numbers if those are close and no cut lies between.

    People round what they measure. The fit spreads such a heap out, and so would reach a half too soon.
    """
    first, _, third = possible.in_data_units(distribution.quantiles(QUARTILES))
    unit = 10 * possible.step or float(power_of_ten_below(_WIDEST_UNKNOWN_STEP * (third - first)))
    if not 0 < unit <= _WIDEST_TENS * (third - first):
        return ends
    low, high = possible.in_data_units(possible.nearest(ends))
    heaps = possible.from_data_units(np.array([round_down(low, unit), round_up(high, unit)]))
    passed = abs(np.diff(np.interp([ends, heaps], distribution.knots, distribution.below), axis=0))[0]
    cuts = distribution.cuts[:, None]
    ruled_out = ((cuts - ends) * (cuts - heaps) < 0).any(axis=0)
    is_inside = (heaps > distribution.knots[0]) & (heaps < distribution.knots[-1])
    return np.where((passed <= _LARGEST_HEAP) & is_inside & ~ruled_out, heaps, ends)


def _median_span(distribution: Distribution, possible: PossibleValues) -> Floats:
    """The median's interval before it is rounded."""
    ends = distribution.median_interval()
    return _with_heaps(ends, distribution, possible) if distribution.errors.any() else ends


def _median_interval(distribution: Distribution, possible: PossibleValues, median: float, step: float) -> Interval:
    low, high = possible.in_data_units(possible.nearest(_median_span(distribution, possible)))
    ends = possible.within_declared_range(np.array([round_down(low, step), round_up(high, step)]))
    return min(significant(ends[0], SURE_DIGITS), median), max(significant(ends[1], SURE_DIGITS), median)
