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
from .summaries import MAX_SHARE_ERROR, epsilon_to_show, round_down, round_up
from .values import PossibleValues

_MOST_MOVED = 1.5  # Arbitrary: in standard errors. More shows more quartiles, which lean further inward.
_UNPROVEN = 1.5  # Arbitrary: how much less noise it is taken to need that rows are sure to reach a median.
_FINEST = 0.01  # Arbitrary: of the distance between the quartiles. Further digits tell a reader nothing.
# Fitted: benchmarks/study_intervals.py. Round numbers are at most this part of the distance between the quartiles apart,
# and a heap on one holds at most so large a share of the values.
_ROUND_UNIT = 0.5
_LARGEST_HEAP = 0.15
_SURE_BOUND_DIGITS = 7  # Derived: those of float32, in which a site may hold its rows.


def with_quartiles(
    summary: Summary, distribution: Distribution, possible: PossibleValues, count_noise: float, privacy: Privacy
) -> Summary:
    """The summary with a group's quartiles. `count_noise` is that of the number of values below the median."""
    n_values = distribution.n_values
    if needed := epsilon_to_show(count_noise / max(n_values, count_noise, 1), privacy):
        # The values may be none at all, and then no budget would show their median.
        return summary.needing("quartiles", needed) if n_values > Z * count_noise else summary

    found = distribution.quantiles(QUARTILES)
    steps = _steps(distribution, possible, privacy)
    rounded = _within_reach(round_to(possible.in_data_units(possible.nearest(found)), steps), steps, possible)
    rounded = np.maximum.accumulate(rounded)  # Two quartiles with different steps could otherwise change places.

    shown = n_values * np.minimum(QUARTILES, 1 - QUARTILES) >= privacy.min_rows
    if count_noise:
        clear = _stand_out(distribution, possible)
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
    errors = np.maximum(quantile_errors(distribution, QUARTILES), max(possible.hair, _FINEST * np.ptp(values)))
    if possible.encoding.features[possible.feature].transform:
        # A larger error could round a value to where it has no logarithm.
        errors = possible.in_data_units(values + errors.clip(max=0.5)) - possible.in_data_units(values)
    if is_screened(privacy):
        steps = power_of_ten_below(errors) if possible.step else step_below(errors)
    else:  # No digit tells too much here, so rounding only has to keep the figure short.
        steps = power_of_ten_below(errors / 2)
    if not possible.step:
        return steps.clip(1e-300)
    multiples = steps / possible.step
    return np.where((multiples > 1) & np.isclose(multiples, multiples.round()), steps, possible.step)


def _within_reach(rounded: Floats, steps: Floats, possible: PossibleValues) -> Floats:
    """Rounded values in the data's units, moved inward to the nearest steps that rows surely reach."""
    sure = possible.in_data_units(np.array([possible.lowest_sure, possible.highest_sure]))
    lowest, highest = (significant(bound, _SURE_BOUND_DIGITS) for bound in sure)
    for _ in range(SURE_DIGITS):  # A narrow reach may hold no multiple of a step.
        too_coarse = round_up(lowest, steps) > round_down(highest, steps)
        if not too_coarse.any():
            break
        steps = np.where(too_coarse, power_of_ten_below(steps / 2), steps)
    return possible.within_declared_range(rounded.clip(round_up(lowest, steps), round_down(highest, steps)))


def _with_heaps(ends: Floats, distribution: Distribution, possible: PossibleValues) -> Floats:
    """A noisy interval, out to the next round numbers if those are close and no cut lies between.

    People round what they measure. The fit spreads such a heap out, and so would reach a half too soon.
    """
    first, _, third = possible.in_data_units(distribution.quantiles(QUARTILES))
    unit = power_of_ten_below((third - first) * _ROUND_UNIT)
    if unit <= possible.step:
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
