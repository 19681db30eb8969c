"""The early rounds that describe each column: its central range, its clipping bounds and its shape."""

import numpy as np

from covey_core.base.arrays import Floats
from covey_core.base.errors import StudyFailed
from covey_core.columns.encoding import FeatureEncoding
from covey_core.design.privacy import Privacy
from covey_core.design.study import Study
from covey_core.disclosure.ranges import ColumnRanges
from covey_core.disclosure.shapes import ColumnShapes

from .budget import Budget
from .columns.declared import is_far_off
from .columns.description import Description, Flaw
from .columns.exact import ExactColumns
from .columns.noisy import NoisyColumns
from .steps import Steps
from .sufficiency import what_is_enough

# The most that the features take. Fitted: on benchmarks/studies.py, against what is left for the clusters.
_STUDY_SHARE = 0.22  # Of the whole study's budget,
_MOST_SHARE = 0.35  # but no more than this of what the method has.
_UNSCALED_PART = 0.6  # Arbitrary: of that, where no distance depends on a column's deviation.
_PORTION_SHARE = 0.75  # Derived: to find sparse columns, the steps can overrun their share by a quarter.
_ROWS_PER_NOISE = 50  # Arbitrary: advice asks for so many rows, with which even a sparse column stands out.

_FLAW_NOTES = {
    Flaw.TOO_FEW_VALUES: "was left out: it has too few values.",
    Flaw.HIDDEN_BY_NOISE: "was left out: its values do not stand out from the noise; declare its range.",
    Flaw.ONLY_ZEROS_SEEN: "was left out: only its zeros stand out from the noise; declare its range or levels.",
    Flaw.ALL_ZEROS: "is 0 in nearly all rows, and counts as 0 in all; declare its range or levels.",
    Flaw.NO_USE_FOR_ZEROS: "was left out: it is 0 in nearly all rows; declare its range or levels.",
    Flaw.TOO_NARROW: (
        "has nearly all its values too close together to measure their spread, so it may count for little; "
        "declare its range."
    ),
}


def find_feature_ranges(
    study: Study, n_rows: float, budget: Budget, *, tail: float = 0.0, refine_declared: bool = True
) -> Steps[ColumnRanges]:
    """The ranges of a study's features. Raises StudyFailed if none can be used.

    A central range may leave out a share `tail` at each end. Without `refine_declared`, a column with a declared
    range gets only one cheap round under noise.
    """
    share = min(budget.of_study(_STUDY_SHARE), _MOST_SHARE) * (1 if study.scale == "standard" else _UNSCALED_PART)
    columns = yield from _describe(study.encoding, n_rows, study.privacy, budget, share, tail, refine_declared)
    # A column of zeros has no deviation to be divided by. A validation only describes it.
    if study.scale == "standard" and study.method.name != "validate":
        columns = [_left_out(one) if one.flaw is Flaw.ALL_ZEROS else one for one in columns]
    ranges = _ranges_of(study.encoding, n_rows, study.privacy, columns)
    if ranges.usable.any():
        return ranges
    if any(one.flaw is Flaw.NO_USE_FOR_ZEROS for one in columns):
        raise StudyFailed(f"no feature varies: {ranges.notes[0]}")
    raise StudyFailed(_no_values(study, budget, n_rows, share))


def find_ranges(encoding: FeatureEncoding, n_rows: float, privacy: Privacy, budget: Budget) -> Steps[ColumnRanges]:
    """Describe each column within this budget, and with less of it if the rows are many."""
    columns = yield from _describe(encoding, n_rows, privacy, budget, _PORTION_SHARE)
    return _ranges_of(encoding, n_rows, privacy, columns)


def _describe(
    encoding: FeatureEncoding,
    n_rows: float,
    privacy: Privacy,
    budget: Budget,
    share: float,
    tail: float = 0.0,
    refine_declared: bool = True,
) -> Steps[list[Description]]:
    if budget.private:
        return NoisyColumns(encoding, n_rows, budget, share).describe(privacy, tail, refine_declared=refine_declared)
    return ExactColumns(encoding, n_rows, privacy, tail).describe()


def _left_out(zeros: Description) -> Description:
    return Description(zeros.present, flaw=Flaw.NO_USE_FOR_ZEROS)


def _ranges_of(encoding: FeatureEncoding, n_rows: float, privacy: Privacy, columns: list[Description]) -> ColumnRanges:
    def each(name: str) -> Floats:
        return np.array([getattr(column, name) for column in columns], np.float64)

    shares = np.full(len(encoding.feature_of), np.nan)
    for feature, column in enumerate(columns):
        if column.shares is not None:
            shares[encoding.levels_of(feature)] = column.shares
    shapes = ColumnShapes(
        present=each("present"),
        means=each("mean"),
        deviations=each("deviation"),
        quantiles=each("quantiles"),
        steps=each("step"),
        lowest_sure=each("lowest_sure"),
        highest_sure=each("highest_sure"),
        errors=each("error"),
        shares=shares,
    )
    usable = ~np.isnan(each("low"))
    notes = _notes(encoding, columns)
    return ColumnRanges(
        n_rows, each("low"), each("high"), each("floor"), each("ceiling"), usable, notes, privacy, shapes
    )


def _notes(encoding: FeatureEncoding, columns: list[Description]) -> list[str]:
    notes = []
    for name, feature, column in zip(encoding.names, encoding.features, columns, strict=True):
        if column.flaw:
            notes.append(f"{name!r} {_FLAW_NOTES[column.flaw]}")
        elif feature.sd and is_far_off(feature, column.mean, column.deviation, column.error):
            scale = f", which are on the {feature.transform} scale" if feature.transform else ""
            notes.append(
                f"The values of {name!r} do not fit its declared mean and sd{scale}. The sd still sets its weight; "
                "correct both, or leave them out."
            )
    return notes


def _no_values(study: Study, budget: Budget, n_rows: float, share: float) -> str:
    """The message for a study in which no feature has enough values."""
    if not budget.private:
        return f"fewer than {study.privacy.min_rows} rows (privacy.min_count) have values"
    rows_needed = max(2 * n_rows, _ROWS_PER_NOISE * budget.noise(share, len(study.features)))
    return f"no feature's values stand out from the noise; declare ranges. {what_is_enough(study, rows_needed, n_rows)}"
