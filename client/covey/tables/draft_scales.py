"""A mean and standard deviation to offer in a draft study: coarse, from many people, and set by none of them alone."""

import math
from typing import Literal

import numpy as np

from covey_core.base.arrays import Floats
from covey_core.base.limits import MAX_MAGNITUDE
from covey_core.columns.encoding import FORWARD
from covey_core.columns.features import Feature

# Derived: the standard error of a normal column's deviation is then 5%, which is less than the rounding.
MIN_PEOPLE = 200
_TAIL_SHARE = 0.01  # Arbitrary: more keeps out more errors, and cuts more off a true tail.
_TAIL_PEOPLE = 10  # As for any published group, so that no fewer people can move a fence.
_STEPS_PER_SD = 4  # Arbitrary: rounding then moves either figure by at most an eighth of a deviation.
_SD_PER_MAD = 1.4826  # Derived: in a normal column.
# Arbitrary: a deviation that is this many times the bulk's comes from a long tail or from codes, and so differs too
# much between files to be declared.
_MOST_TAIL_WEIGHT = 2.5
_SKEWED = 1.5  # Arbitrary: that of a log-normal column whose logs have a deviation of 0.45.
_SKEW_LEFT = 2 / 3  # Arbitrary: a transform that leaves more of the skewness is not worth its harder reading.


def suggest(values: Floats) -> Feature | None:
    """A declaration for a column with a value or NaN for each person, or None if these cannot support one.

    A skewed column gets a transform too if that makes it more symmetric, and the figures are then on that scale.
    """
    values = values[np.isfinite(values)]
    if len(values) < MIN_PEOPLE:
        return None
    usual = _without_outliers(values)
    if not _can_be_declared(usual) or _has_a_negative_code(usual):
        return None
    transform = _transform_for(usual)
    if transform:
        with np.errstate(all="ignore"):
            transformed = FORWARD[transform](values)
        usual = _without_outliers(transformed[np.isfinite(transformed)])
    if not _has_a_steady_spread(usual):
        return None
    step = _round_step(usual.std() / _STEPS_PER_SD)
    return Feature(transform=transform, mean=_rounded(usual.mean(), step), sd=_rounded(usual.std(), step))


def _without_outliers(values: Floats) -> Floats:
    """The values that lie no further from the bulk than the bulk is wide."""
    ordered = np.sort(values)
    n_tail = max(_TAIL_PEOPLE, int(_TAIL_SHARE * len(ordered)))
    low = ordered[n_tail]
    high = ordered[-1 - n_tail]
    width = high - low
    kept: Floats = ordered[(ordered >= low - width) & (ordered <= high + width)]
    return kept


def _can_be_declared(values: Floats) -> bool:
    """Whether the values vary, and on a scale that is well within a study's limits."""
    return bool(np.abs(values).max() < MAX_MAGNITUDE / 2 and values.std() > 2 / MAX_MAGNITUDE)


def _has_a_negative_code(values: Floats) -> bool:
    """Whether many rows share the only negative value, as where -1 stands for "not measured"."""
    negative = values[values < 0]
    return len(negative) > _TAIL_SHARE * len(values) and bool(np.ptp(negative) == 0)


def _skewness(values: Floats) -> float:
    return float(np.mean(((values - values.mean()) / values.std()) ** 3))


def _transform_for(values: Floats) -> Literal["log", "log1p"] | None:
    """The transform that removes much of a column's skew, if it has much."""
    skewness = _skewness(values)
    if skewness < _SKEWED or values.min() < 0:
        return None
    transform: Literal["log", "log1p"] = "log" if values.min() > 0 else "log1p"
    return transform if abs(_skewness(FORWARD[transform](values))) < _SKEW_LEFT * skewness else None


def _has_a_steady_spread(values: Floats) -> bool:
    """Whether the deviation is of the bulk's making."""
    bulk_sd = _SD_PER_MAD * np.median(np.abs(values - np.median(values)))
    return bool(0 < values.std() <= _MOST_TAIL_WEIGHT * bulk_sd)


def _round_step(largest: float) -> float:
    """The largest 1, 2 or 5 times a power of ten that is at most `largest`."""
    power = 10.0 ** math.floor(math.log10(largest))
    return max((digit * power for digit in (2, 5) if digit * power <= largest), default=power)


def _rounded(value: float, step: float) -> float:
    return float(f"{round(value / step) * step:.12g}")
