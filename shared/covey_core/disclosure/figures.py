"""Means, spreads and shares as they may be published: small counts blurred, and digits rounded away."""

import numpy as np

from covey_core.base.arrays import Floats
from covey_core.columns.encoding import FORWARD, FeatureEncoding

from .digits import power_of_ten_below, round_to, step_above, step_below

SURE_DIGITS = 13  # Of a float64 that has been through a logarithm and back.


def blur_shares(shares: Floats, rows: Floats, min_count: int) -> Floats:
    """A share times a size is a count, so round every level's count to a multiple of `min_count`."""
    counts = shares.clip(0) * rows[:, None]
    if min_count > 1:
        counts = (counts / min_count).round()
    totals = counts.sum(axis=1, keepdims=True)
    blurred: Floats = counts / np.where(totals > 0, totals, np.nan)
    return blurred


def round_shares(shares: Floats, rows: Floats) -> Floats:
    """Each share of so many rows, to the first decimal place of its standard error."""
    return round_to(shares, power_of_ten_below(np.sqrt(shares * (1 - shares) / rows.clip(1))))


def round_values(
    encoding: FeatureEncoding, feature: int, values: Floats, errors: Floats, traces: Floats | float = 0
) -> Floats:
    """A feature's transformed values, such that they are round numbers in the data's units.

    The step is the largest within the standard error, unless it takes more to round `traces` away.
    """
    transform = encoding.features[feature].transform
    slopes = np.exp(values.clip(max=690)) if transform else 1.0  # Of exp and expm1 alike; 690 keeps it finite.
    steps = np.maximum(step_below(errors * slopes), step_above(2 * traces * slopes))
    if not transform:
        return round_to(values, steps)
    steps = np.minimum(steps, step_below(slopes))  # A larger step could round to where there is no logarithm.
    transformed: Floats = FORWARD[transform](round_to(encoding.value_in_data_units(feature, values), steps))
    return transformed


def round_variances(variances: Floats, relative_spread_errors: Floats) -> Floats:
    """Variances whose scales, 1 / standard deviation, are round numbers."""
    scales = variances**-0.5
    steps = step_below(scales * relative_spread_errors.clip(max=1))
    return round_to(scales, steps) ** -2.0
