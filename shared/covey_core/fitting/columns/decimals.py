"""The step of a column's values, from a count of their decimals."""

from collections.abc import Sequence

import numpy as np

from covey_core.base.arrays import Array, Floats
from covey_core.columns.features import Feature
from covey_core.kernels.cpu.summaries import LOG, LOG1P, MAX_DECIMALS, PLAIN
from covey_core.queries.statistics import Decimals

_TRANSFORMS = {None: PLAIN, "log": LOG, "log1p": LOG1P}
_STEPS = [*(1 / 10**n_decimals for n_decimals in range(MAX_DECIMALS + 1)), 0.0]
_SIGNIFICANCE = 3.5  # Arbitrary: lower finds a minority with more decimals, and more often misses a true step.
_STRAYS = 0.01  # Arbitrary: the share of values that may have more decimals than the step, as converted ones do.


def decimals_of(columns: Array, features: Sequence[Feature]) -> Decimals:
    return Decimals(columns=columns, transforms=[_TRANSFORMS[feature.transform] for feature in features])


def step_of(counts: Floats, noise: float) -> float | None:
    """The finest step that many of a column's values need; 0 if they are continuous, and None if noise hides it."""
    by_step = counts[: len(_STEPS)]
    common = np.flatnonzero(by_step > max(_SIGNIFICANCE * noise, _STRAYS * by_step.sum(), 0))
    return _STEPS[common[-1]] if len(common) else None


def n_strays(counts: Floats, step: float) -> float:
    """The values that have more decimals than this step."""
    return float(counts[_STEPS.index(step) + 1 : len(_STEPS)].sum())
