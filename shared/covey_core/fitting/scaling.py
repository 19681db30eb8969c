"""Work out the space in which rows are compared: missing values filled, levels spread out, columns scaled."""

from dataclasses import dataclass

import numpy as np

from covey_core.base.arrays import Floats, Integers
from covey_core.design.study import Study
from covey_core.disclosure.ranges import ColumnRanges
from covey_core.disclosure.rules import without_stray_digits
from covey_core.queries.groupings import AllRows
from covey_core.queries.space import Space

from .budget import Budget
from .profiles import profile
from .steps import Steps


@dataclass(frozen=True)
class Scaling:
    """The space in which rows are compared. Its origin is the mean of all rows."""

    space: Space
    used: Integers  # Which of `Study.columns` its coordinates are.
    n_rows: float
    n_values: float  # The mean number of features that a row has a value of.
    spread: float  # The root mean square distance from the origin.
    unit: float  # The length of one unit of the study's scale.
    notes: list[str]

    def unexplained(self, means: Floats, sizes: Floats) -> float:
        """About the mean squared distance from a row to its group's mean."""
        between = float(np.average((means**2).sum(axis=1), weights=sizes))
        return max(self.spread**2 - between, 1e-3 * self.spread**2)

    def column_scales(self, n_columns: int) -> Floats:
        scales = np.full(n_columns, np.nan)
        scales[self.used] = self.space.scale / self.unit
        return scales

    def unscaled(self, points: Floats, n_columns: int) -> Floats:
        centers = np.full((len(points), n_columns), np.nan)
        centers[:, self.used] = (points / self.space.scale + self.space.fill).clip(self.space.low, self.space.high)
        return centers


def fit_scaling(study: Study, ranges: ColumnRanges, budget: Budget) -> Steps[Scaling]:
    """Measure each feature's mean and spread over all rows, and make the space in which rows are compared."""
    encoding = study.encoding
    standard = study.scale == "standard"
    wanted = budget.share_for(ranges.n_rows / (400 if standard else 60), 2 * int(ranges.usable.sum()))
    share = float(np.clip(wanted, 0.005, 0.15 if standard else 0.06))
    overall = yield from profile(encoding, ranges, AllRows(), budget, share, "scaling columns", 0.15)

    used = np.flatnonzero(ranges.usable[encoding.feature_of])
    features = encoding.feature_of[used]
    # A level with too few values to be screened counts as absent.
    fill = np.nan_to_num(overall.means[0, used])
    variances = np.nan_to_num(overall.variances[0, used])
    # A flat column has no spread of its own. This one keeps its few odd rows from weighing on any distance.
    between_fences = np.maximum(ranges.ceiling - ranges.floor, 1e-90)[features]
    variances = np.where(overall.flat[0, used], between_fences**2, variances)
    scale = np.ones(len(used))
    if standard:
        scale[encoding.numeric[features]] = variances[encoding.numeric[features]] ** -0.5
    scale *= np.array([feature.weight for feature in encoding.features])[features] ** 0.5
    if ranges.screened:
        scale = without_stray_digits(scale)
    n_rows = max(1.0, float(overall.sizes.values[0, 0] + ranges.n_rows) / 2)
    present = (overall.observed[0, used] / n_rows).clip(0.01, 1)
    spread = float(np.sqrt((variances * present * scale**2).sum())) or 1.0
    # A common power of two keeps the points well inside float32, whatever the data's units.
    unit = 2.0 ** -round(np.log2(spread))
    space = Space.over(study, used, ranges.floor[features], ranges.ceiling[features], fill, scale * unit)
    recorded = np.zeros(len(encoding.names))
    np.maximum.at(recorded, features, overall.observed[0, used])
    lacking = (overall.sizes.values[0, 0] - recorded)[ranges.usable]
    n_values = float(len(lacking) - lacking[lacking > 3 * overall.sizes.noise].sum() / n_rows)
    notes = [
        f"{encoding.names[feature]!r} is missing or unreadable in more than a fifth of the rows."
        for feature in np.flatnonzero(ranges.usable & (recorded < 0.8 * n_rows - 4 * overall.sizes.noise))
    ]
    return Scaling(space, used, n_rows, n_values, spread * unit, unit, notes)
