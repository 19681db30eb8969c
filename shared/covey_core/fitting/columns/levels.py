"""A rough count of each categorical feature's levels, under noise."""

import numpy as np

from covey_core.base.arrays import Integers
from covey_core.columns.encoding import FeatureEncoding
from covey_core.fitting.profiles import level_depth, level_grid
from covey_core.queries.statistics import Histograms, Total

from . import tuning
from .asking import Allowance, Question
from .description import Description, of_levels
from .sketch import MISSING_SIGNIFICANCE


def levels_questions(
    encoding: FeatureEncoding, n_rows: float, allowance: Allowance, described: dict[int, Description]
) -> list[Question]:
    """The question that fills `described`, by feature, or none if its noise would exceed the rows."""
    features: Integers = np.flatnonzero(~encoding.numeric)
    for at in features.tolist():
        described[at] = of_levels(1.0, np.full(encoding.n_levels[at], 1 / encoding.n_levels[at]))
    if not len(features) or allowance.budget.noise(allowance.most, len(features)) > n_rows:
        return []

    def read(total: Total) -> None:
        for at, counts in zip(features.tolist(), total.values.reshape(len(features), -1), strict=True):
            # One made-up row in each level, so that no share is 0 or undefined.
            levels = counts[: encoding.n_levels[at]].clip(1)
            n_missing = counts[-1] if counts[-1] > MISSING_SIGNIFICANCE * total.noise else 0
            described[at] = of_levels(float(np.clip(1 - n_missing / n_rows, 0, 1)), levels / levels.sum())

    share = allowance.share(n_rows / tuning.ROWS_PER_LEVELS_NOISE, len(features))
    return [Question(Histograms(grid=level_grid(encoding.in_table[features], level_depth(encoding))), share, read)]
