"""How much of the frozen clusters' differences new rows show, when both sets of figures have errors."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from covey_core.base.arrays import Array, Floats
from covey_core.disclosure.description import Estimate
from covey_core.disclosure.significance import Z

BEYOND_CHANCE = 2.3  # Derived: chance reaches this `clearness` about once in 1,000 times.


@dataclass(frozen=True)
class Figures:
    """Figures with their standard errors. NaN is unknown."""

    values: Floats
    errors: Floats

    @classmethod
    def of(cls, estimates: Sequence[Estimate | None]) -> Self:
        """Published estimates. The longer arm of an interval counts, since the other may end at a share of 0 or 1."""
        spans = [(one.value, one.low, one.high) if one else (math.nan,) * 3 for one in estimates]
        values, low, high = np.array(spans).T
        return cls(values, np.maximum(values - low, high - values) / Z)


def around(value: float, error: float) -> Estimate:
    """A value with its 95% interval."""
    return Estimate(value=value, low=value - Z * error, high=value + Z * error)


def clearness(chi_squared: Floats | float, freedom: Array | float) -> Floats:
    """How far the root of a χ² statistic lies beyond that of its degrees of freedom."""
    excess: Floats = np.sqrt(chi_squared) - np.sqrt(freedom)
    return excess


def kept_share(
    frozen: Figures, new: Figures, weights: Floats, inflation: Floats | float, *, shrunk: bool = False
) -> Estimate | None:
    """The slope of the new differences between clusters on the frozen ones: 1 if they are kept, and 0 if they are gone.

    Arrays are (clusters, columns). `inflation` multiplies a column's variances, for errors that are not independent.
    `shrunk` frozen figures allow for their errors already. The interval is Fieller's, and there is no estimate if the
    frozen differences do not stand out from their own errors.
    """
    known = np.isfinite(frozen.values + frozen.errors + new.values + new.errors)
    weights = np.where(known, weights, 0)
    weights = weights / (weights.sum(axis=0).max() or 1)
    parts = weights / weights.sum(axis=0).clip(1e-300)
    before = np.where(known, frozen.values, 0)
    before = before - (parts * before).sum(axis=0)
    frozen_variances = np.where(known, frozen.errors, 0) ** 2
    new_variances = np.where(known, new.errors, 0) ** 2

    product = (weights * before * np.where(known, new.values, 0)).sum()
    # Errors add to the frozen differences' squares, and would pull the slope toward 0.
    from_errors = 0 if shrunk else frozen_variances * (1 - parts)
    square = (weights * (before**2 - from_errors)).sum()
    leverage = Z**2 * inflation * (weights * before) ** 2
    new_doubt = (leverage * new_variances).sum()
    frozen_doubt = (leverage * frozen_variances).sum()
    curvature = square**2 - frozen_doubt
    if square <= 0 or curvature <= 0:
        return None
    reach = math.sqrt(product**2 * frozen_doubt + curvature * new_doubt)
    middle = product * square
    return Estimate(value=product / square, low=(middle - reach) / curvature, high=(middle + reach) / curvature)
