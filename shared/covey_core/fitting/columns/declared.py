"""Features whose mean and standard deviation the study declares."""

import numpy as np

from covey_core.columns.features import Feature

from .sketch import Estimate, Sketch

_REACH = 6.0  # Arbitrary: in deviations. Values are taken to lie within it, unless some were seen further out.
_SIGNIFICANCE = 3.0  # Arbitrary: a false alarm costs the budget of measuring the column after all.
# Pairs of (deviations from the mean, the largest share of values beyond that on one side). Derived: by Cantelli's
# inequality, which holds for every distribution.
_FURTHEST = [(z, 1 / (1 + z**2)) for z in (0.6, 1.3, 2.2, 3.3)]
# Arbitrary: a declaration is noted as wrong if the mean is so many deviations off, or the deviation by this factor.
_WRONG_MEAN = 1.0
_WRONG_FACTOR = 1.6
# Counts between the cuts nearest to the mean, which are 0.7 deviations from it, hold half of a bell's values.
_NEAR = 0.75
_MOST_NEAR = 0.8  # Arbitrary: with more there, the declared deviation may be far too large.


def declared_estimate(sketch: Sketch) -> Estimate:
    """The declared figures, with bounds that hold the values that were seen."""
    mean, deviation = declared_figures(sketch.support.feature)
    seen_low, seen_high = sketch.surveyed_span(0)
    ends = min(mean - _REACH * deviation, seen_low), max(mean + _REACH * deviation, seen_high)
    bounds = np.clip(ends, *sketch.support.bounds)
    return Estimate(float(np.clip(mean, *bounds)), deviation, 0.0, bounds, bounds)


def contradicts(sketch: Sketch) -> bool:
    """Whether a survey around the declared figures casts doubt on them, so that the column has to be measured."""
    mean, deviation = declared_figures(sketch.support.feature)
    (tally,) = sketch.tallies
    z = (tally.edges - mean) / deviation
    limits = [(z[:-1] >= far, share) for far, share in _FURTHEST] + [(z[1:] <= -far, share) for far, share in _FURTHEST]
    limits.append(((z[:-1] >= -_NEAR) & (z[1:] <= _NEAR), _MOST_NEAR))
    for bands, share in limits:
        counted = bands & tally.occupied
        noise = np.hypot(np.sqrt((tally.noises[counted] ** 2).sum()), share * sketch.missing.noise)
        if tally.counts[counted].sum() > share * sketch.n_values + _SIGNIFICANCE * noise:
            return True
    return False


def is_far_off(feature: Feature, mean: float, deviation: float, error: float) -> bool:
    """Whether the declared figures are far from these, whose deviation has this relative standard error."""
    declared_mean, declared_deviation = declared_figures(feature)
    factor = _WRONG_FACTOR * (1 + 2 * error)
    wrong_mean = abs(mean - declared_mean) > _WRONG_MEAN * max(deviation, declared_deviation)
    return bool(wrong_mean or not declared_deviation / factor < deviation < declared_deviation * factor)


def declared_figures(feature: Feature) -> tuple[float, float]:
    """The mean and sd of a feature that has them."""
    assert feature.mean is not None
    assert feature.sd is not None
    return feature.mean, feature.sd
