"""A rule's points at the exact level. A method's own points may rest on one row, so screened means replace them."""

from dataclasses import dataclass

import numpy as np

from covey_core.base.arrays import Floats
from covey_core.columns.encoding import FeatureEncoding
from covey_core.design.study import Study
from covey_core.disclosure.figures import round_shares, round_values
from covey_core.queries.groupings import Nearest

from .budget import Budget
from .profiles import Profiles, profile
from .ranges import ColumnRanges
from .steps import Steps


@dataclass(frozen=True)
class PublicPoints:
    """The means of groups of rows, fit to be published. NaN stands for too few values."""

    sizes: Floats
    centers: Floats  # (groups, study columns), transformed but not scaled.
    points: Floats  # In the groups' own space.


def public_points(
    study: Study, ranges: ColumnRanges, nearest: Nearest, budget: Budget, stage: str, progress: float
) -> Steps[PublicPoints]:
    """The screened mean of the rows that are nearest to each centre."""
    encoding = FeatureEncoding(study)
    space = nearest.space
    used = np.flatnonzero(ranges.usable[encoding.feature_of])
    groups = yield from profile(encoding, ranges, nearest, budget, 0, stage, progress)
    means = groups.means
    if study.missing_values == "mean":
        fill = np.full(len(encoding.feature_of), np.nan)
        fill[used] = space.fill
        means = _with_filled_rows(encoding, groups, fill, study.privacy.min_rows)
    points = (means[:, used] - space.fill) * space.scale
    return PublicPoints(groups.sizes.values[:, 0], np.where(groups.untypical, np.nan, means), points)


def _with_filled_rows(encoding: FeatureEncoding, groups: Profiles, fill: Floats, min_count: int) -> Floats:
    """The means once each missing value counts as `fill`. Those are counted in multiples of `min_count`."""
    sizes = groups.sizes.values.clip(1)
    n_filled = ((sizes - groups.observed) / min_count).round() * min_count
    mixed = groups.means + (fill - groups.means) * (n_filled / sizes).clip(max=1)
    errors = np.sqrt(groups.variances / sizes)
    for feature, start in enumerate(encoding.starts):
        if encoding.numeric[feature]:
            mixed[:, start] = round_values(encoding, feature, mixed[:, start], errors[:, start])
        else:
            levels = encoding.levels_of(feature)
            mixed[:, levels] = round_shares(mixed[:, levels].clip(0, 1), sizes)
    return np.where(n_filled > 0, mixed, groups.means)
