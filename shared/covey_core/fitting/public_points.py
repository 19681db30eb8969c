"""A rule's points at the exact level. A method's own points may rest on one row, so screened means replace them."""

import numpy as np

from covey_core.design.study import Study
from covey_core.disclosure.means import with_filled_rows
from covey_core.disclosure.ranges import ColumnRanges
from covey_core.disclosure.rules import PublicPoints
from covey_core.queries.groupings import Nearest

from .budget import Budget
from .profiles import profile
from .steps import Steps


def public_points(
    study: Study, ranges: ColumnRanges, nearest: Nearest, budget: Budget, stage: str, progress: float
) -> Steps[PublicPoints]:
    """The screened mean of the rows that are nearest to each centre."""
    encoding = study.encoding
    space = nearest.space
    used = np.flatnonzero(ranges.usable[encoding.feature_of])
    groups = yield from profile(encoding, ranges, nearest, budget, 0, stage, progress)
    means = groups.means
    if study.missing_values == "mean":  # Distances count a missing value as the fill, so the means must too.
        fill = np.full(len(encoding.feature_of), np.nan)
        fill[used] = space.fill
        means = with_filled_rows(encoding, groups, fill, study.privacy.min_rows)
    points = (means[:, used] - space.fill) * space.scale
    centers = np.where(groups.untypical, np.nan, means)
    return PublicPoints(sizes=groups.sizes.values[:, 0], centers=centers, points=points)
