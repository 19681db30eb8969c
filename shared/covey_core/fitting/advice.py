"""What would make clusters come back, for a method that can tell its reproducibility under other conditions."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from covey_core.base.arrays import Floats
from covey_core.design.study import Study
from covey_core.disclosure.clusters import UnpublishedClusters, fewest_rows
from covey_core.disclosure.curve import REPRODUCIBLE

from .sufficiency import epsilon_for_less_noise

_FACTORS = (2, 4, 10)  # Arbitrary: each takes time to try, and more rows than this are another study.

# Each cluster's reproducibility with so many times the rows, and with the noise divided by so much.
Reproducibility = Callable[[float, float], Floats]


def with_reproducibility(
    study: Study, clusters: UnpublishedClusters, prepare: Callable[[], Reproducibility]
) -> UnpublishedClusters:
    """The clusters with their reproducibility, and advice if it is low. A study without a report is spared the time."""
    if study.report.share == 0:
        return clusters
    reproducibility = prepare()
    overlaps = reproducibility(1, 1)
    shown = clusters.sizes.round() >= fewest_rows(study.privacy, clusters.size_error)
    if come_back(overlaps[shown]):
        return replace(clusters, reproducibility=overlaps)
    choices = more_rows_or_budget(study, lambda rows, noise: reproducibility(rows, noise)[shown])
    cause = "no deep valley in the density sets them apart; try other features, or the plsh method, which needs none"
    return replace(clusters, reproducibility=overlaps, advice=advice_from(choices, cause))


def more_rows_or_budget(study: Study, reproducibility: Reproducibility) -> list[str]:
    """The rows, and the ε, with which all the clusters would come back, in words. Empty if none is in reach."""
    *smaller, largest = _FACTORS
    if not come_back(reproducibility(largest, 1)):
        return []
    factor = next((factor for factor in smaller if come_back(reproducibility(factor, 1))), largest)
    choices = [f"about {factor} times the rows"]
    if study.private and come_back(reproducibility(1, factor)):
        choices.append(f"epsilon = {epsilon_for_less_noise(study.privacy, factor):g}")
    return choices


def advice_from(choices: list[str], cause: str) -> str:
    """A sentence with these choices or, if there are none, with the `cause` of that."""
    if choices:
        return f"Enough would be {' or '.join(choices)}."
    return f"Even {_FACTORS[-1]} times the rows may not be enough, since {cause}."


def come_back(overlaps: Floats) -> bool:
    """Whether no cluster's published figure is under the bar."""
    return not np.any(overlaps.round(2) < REPRODUCIBLE)
