"""Work out the space in which rows are compared: missing values filled, levels spread out, columns scaled."""

from dataclasses import dataclass, replace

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

_OFTEN_MISSING = 0.2  # Arbitrary: a note lists the features that lack more of their values.
_MOST_LISTED = 12  # Arbitrary: the note only counts the others.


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
    present: Floats  # Per coordinate, the share of the rows that have a value.
    errors: Floats  # Per coordinate, its scale's relative standard error from the noise.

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
    """Make the space in which rows are compared. Only exact figures take more rounds, since they must be screened."""
    encoding = study.encoding
    used = np.flatnonzero(ranges.usable[encoding.feature_of])
    features = encoding.feature_of[used]
    means, variances = _noisy_moments(study, ranges) if budget.private else (yield from _exact(study, ranges, budget))
    # A level with too few values to be screened counts as absent.
    fill = np.nan_to_num(means[used])
    variances = np.nan_to_num(variances[used])

    declared_means, declared = np.array([(one.mean, one.sd) for one in encoding.features], np.float64)[features].T
    measured = np.isnan(declared)
    fill = np.where(measured, fill, declared_means)
    standardised = encoding.numeric[features] & (study.scale == "standard")
    deviations = np.where(measured, np.sqrt(variances), declared)
    scale = np.array([feature.weight for feature in encoding.features])[features] ** 0.5
    scale[standardised] /= deviations[standardised]
    if ranges.screened:
        scale = np.where(measured, without_stray_digits(scale), scale)

    present = ranges.shapes.present[features].clip(0.01, 1)
    off_center = (np.nan_to_num(means[used]) - fill) ** 2
    spread = float(np.sqrt(((variances + off_center) * present * scale**2).sum())) or 1.0
    # A common power of two keeps the points well inside float32, whatever the data's units.
    unit = 2.0 ** -round(np.log2(spread))
    return Scaling(
        space=Space.over(study, used, ranges.floor[features], ranges.ceiling[features], fill, scale * unit),
        used=used,
        n_rows=max(1.0, ranges.n_rows),
        n_values=float(ranges.shapes.present[ranges.usable].sum()),
        spread=spread * unit,
        unit=unit,
        notes=_missing_notes(study, ranges),
        present=present,
        errors=np.where(standardised & measured, ranges.shapes.errors[features], 0.0),
    )


def _noisy_moments(study: Study, ranges: ColumnRanges) -> tuple[Floats, Floats]:
    """The mean and variance of each of the study's columns, from their shapes."""
    shapes = ranges.shapes
    features = study.encoding.feature_of
    numeric = study.encoding.numeric[features]
    means = np.where(numeric, shapes.means[features], shapes.shares)
    return means, np.where(numeric, shapes.deviations[features] ** 2, means * (1 - means))


def _exact(study: Study, ranges: ColumnRanges, budget: Budget) -> Steps[tuple[Floats, Floats]]:
    """The screened mean and variance of each of the study's columns. A standard scale disregards gross outliers."""
    inner = ranges
    if study.scale == "standard":
        lowest, highest = ranges.shapes.quantiles[:, [0, -1]].T
        varies = highest > lowest
        floor = np.where(varies, np.maximum(lowest, ranges.floor), ranges.floor)
        ceiling = np.where(varies, np.minimum(highest, ranges.ceiling), ranges.ceiling)
        inner = replace(ranges, floor=floor, ceiling=ceiling)
    overall = yield from profile(study.encoding, inner, AllRows(), budget, 0.0, "scaling columns", 0.15)
    # A flat column has no spread of its own. This one keeps its few odd rows from weighing on any distance.
    between_fences = np.maximum(ranges.ceiling - ranges.floor, 1e-90)[study.encoding.feature_of]
    return overall.means[0], np.where(overall.flat[0], between_fences**2, overall.variances[0])


def _missing_notes(study: Study, ranges: ColumnRanges) -> list[str]:
    """One note on the features that are often missing, if there are any."""
    sparse = np.flatnonzero(ranges.usable & (ranges.shapes.present < 1 - _OFTEN_MISSING))
    names = [repr(study.encoding.names[feature]) for feature in sparse]
    if not names:
        return []
    if len(names) > _MOST_LISTED + 1:
        names = [*names[:_MOST_LISTED], f"{len(names) - _MOST_LISTED} more features"]
    listed = f"{', '.join(names[:-1])} and {names[-1]} are" if len(names) > 1 else f"{names[0]} is"
    return [f"{listed} missing or unreadable in more than a fifth of the rows."]
