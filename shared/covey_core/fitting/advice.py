"""What would make clusters come back, for a method that can tell its reproducibility under other conditions."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from covey_core.base.arrays import Array, Floats
from covey_core.design.study import Study
from covey_core.disclosure.clusters import REPRODUCIBLE, UnpublishedClusters
from covey_core.disclosure.significance import Z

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
    shown = clusters.sizes.round() >= max(study.privacy.min_rows, Z * clusters.size_error)
    advice = "" if _come_back(overlaps, shown) else _advice(study, reproducibility, shown)
    return replace(clusters, reproducibility=overlaps, advice=advice)


def _advice(study: Study, reproducibility: Reproducibility, shown: Array) -> str:
    *smaller, largest = _FACTORS
    if not _come_back(reproducibility(largest, 1), shown):
        return (
            f"Even {largest} times the rows may not be enough, since no deep valley in the density sets them apart; "
            "try other features, or the plsh method, which needs no valleys."
        )
    factor = next((factor for factor in smaller if _come_back(reproducibility(factor, 1), shown)), largest)
    choices = [f"about {factor} times the rows"]
    if study.private and _come_back(reproducibility(1, factor), shown):
        choices.append(f"epsilon = {epsilon_for_less_noise(study.privacy, factor):g}")
    return f"Enough would be {' or '.join(choices)}."


def _come_back(overlaps: Floats, shown: Array) -> bool:
    return not np.any(overlaps[shown].round(2) < REPRODUCIBLE)
