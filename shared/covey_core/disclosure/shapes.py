"""One description of each column over all rows. It serves the scaling, the search for valleys and Table 1."""

from dataclasses import dataclass, field

import numpy as np

from covey_core.base.arrays import Floats

RANKS = np.linspace(0, 1, 201)
# The share of the values at each end that a deviation, and the first and last quantile, count as lying further in.
OUTLYING_SHARE = 0.001  # Arbitrary: enough for errors of typing, and too few to change a bell's deviation.


@dataclass(frozen=True)
class ColumnShapes:
    """What is known of each feature's values. Arrays have an entry or a row per feature.

    These are working figures, which steer later queries. Without noise they are exact, and not fit to be published.
    Values are after the feature's transform. All but `present` are NaN for a feature with levels or too few values.
    """

    present: Floats  # The share of the rows that have a value.
    means: Floats
    deviations: Floats  # Standard deviations.
    quantiles: Floats  # (features, RANKS). They never fall, and stay level across a value that many rows share.
    steps: Floats  # In the data's units: 1 for whole numbers, 0.1 for one decimal, and so on. 0 is continuous.
    lowest_sure: Floats  # Whatever the noise, some rows lie at or below this, and some at or above `highest_sure`.
    highest_sure: Floats
    errors: Floats = field(default_factory=lambda: np.empty(0))  # Each deviation's relative error from the noise.
    shares: Floats = field(default_factory=lambda: np.empty(0))  # Per coordinate, a level's share. Only under noise.
