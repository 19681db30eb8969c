"""The rounds that describe a set of columns in each cluster: the features, or the outcomes."""

from dataclasses import replace

import numpy as np

from covey_core.base.arrays import Floats, Integers
from covey_core.columns.encoding import FeatureEncoding
from covey_core.disclosure.columns import RawLevels, RawNumbers
from covey_core.disclosure.ranges import ColumnRanges
from covey_core.fitting.columns.support import is_only_zero
from covey_core.fitting.steps import Steps
from covey_core.fitting.together import together

from .exact_numbers import measure_exact_numbers
from .labelled import LabelledRows, at_once
from .levels import level_entries, measure_levels
from .noisy_numbers import measure_noisy_numbers
from .outcome_means import measure_exact_means, measure_noisy_means
from .pictures import measure_histograms, plan_histograms

RawColumn = RawLevels | RawNumbers

_LEAST_ENTRIES = 9  # Arbitrary: of a numeric column in a group. Columns that do not all get so many are not described.
_LEVELS_WEIGHT = 1.5  # Fitted: benchmarks/studies.py. A categorical column's budget against a numeric one's.
_MEANS_SHARE = 0.55  # Arbitrary: of the numeric outcomes' budget. The rest is for their quartiles.
_MOST_FOR_HISTOGRAMS = 0.5  # Arbitrary: of the numeric features' budget.
_SURE_RANK_ERROR = 0.012  # Arbitrary: medians that are this sure leave the rest to the histograms.


def describable(encoding: FeatureEncoding, ranges: ColumnRanges) -> Integers:
    """The numeric features that have enough values."""
    return np.flatnonzero(encoding.numeric & ranges.usable & np.isfinite(ranges.shapes.quantiles).all(axis=1))


def measure_features(
    encoding: FeatureEncoding, ranges: ColumnRanges, centers: tuple[Floats, Floats], rows: LabelledRows
) -> Steps[list[RawColumn]]:
    """The features, with histograms. `centers` has the clusters' means and their errors, as (clusters, features)."""
    numeric = describable(encoding, ranges)
    if not (room := _room(encoding, len(numeric), rows)):
        return []
    levels, rest = _levels(encoding, len(numeric), rows)
    if not len(numeric):
        numbers: Steps[list[RawNumbers]] = at_once([])
    elif rows.budget.private:
        numbers = _noisy_features(encoding, ranges, numeric, (centers[0][:, numeric], centers[1][:, numeric]), rest)
    else:
        numbers = measure_exact_numbers(encoding, ranges, numeric, rest, room)
    return (yield from _in_order(levels, numbers, ranges))


def measure_outcomes(encoding: FeatureEncoding, ranges: ColumnRanges, rows: LabelledRows) -> Steps[list[RawColumn]]:
    """The described columns, with means."""
    numeric = describable(encoding, ranges)
    if not (room := _room(encoding, len(numeric), rows)):
        return []
    levels, rest = _levels(encoding, len(numeric) / (1 - _MEANS_SHARE), rows)
    numbers = _numeric_outcomes(encoding, ranges, numeric, rest, room) if len(numeric) else at_once([])
    return (yield from _in_order(levels, numbers, ranges))


def measure_categorical_outcomes(encoding: FeatureEncoding, rows: LabelledRows) -> Steps[list[RawColumn]]:
    """Described columns that all have levels, and so need no ranges."""
    if not _room(encoding, 0, rows):
        return []
    return [*(yield from measure_levels(encoding, rows))]


def _room(encoding: FeatureEncoding, n_numeric: int, rows: LabelledRows) -> float:
    """The entries of a group's answer that are left for the numeric columns; 0 if the columns are too many."""
    room = rows.entries_per_group - level_entries(encoding)
    return room if room >= _LEAST_ENTRIES * n_numeric else 0


def _levels(
    encoding: FeatureEncoding, numeric_weight: float, rows: LabelledRows
) -> tuple[Steps[list[RawLevels]], LabelledRows]:
    """The steps for the categorical columns, and the rows with the budget that those leave."""
    if not (weight := _LEVELS_WEIGHT * int((~encoding.numeric).sum())):
        return at_once([]), rows
    steps = measure_levels(encoding, rows.with_share(weight / (weight + numeric_weight)))
    return steps, rows.with_rest()


def _in_order(
    levels: Steps[list[RawLevels]], numbers: Steps[list[RawNumbers]], ranges: ColumnRanges
) -> Steps[list[RawColumn]]:
    categorical, numeric = yield from together([levels, numbers])
    numeric = [_without_false_spread(column, ranges) for column in numeric]
    return sorted(categorical + numeric, key=lambda column: column.feature)


def _without_false_spread(column: RawNumbers, ranges: ColumnRanges) -> RawNumbers:
    """The column, without a deviation and bins if it has only zeros. Those would show the width of the band at 0."""
    if is_only_zero(ranges.low[column.feature], ranges.high[column.feature]):
        return replace(column, deviation=0.0, bins=None)
    return column


def _noisy_features(
    encoding: FeatureEncoding,
    ranges: ColumnRanges,
    numeric: Integers,
    centers: tuple[Floats, Floats],
    rows: LabelledRows,
) -> Steps[list[RawNumbers]]:
    n_values = rows.deciding_size * ranges.shapes.present[numeric].clip(0.01, 1).mean()
    spare = min(1 - rows.budget.share_for(2 * _SURE_RANK_ERROR * n_values, len(numeric)), _MOST_FOR_HISTOGRAMS)
    if spare <= 0 or not (plan := plan_histograms(len(numeric), rows, spare)):
        return (yield from measure_noisy_numbers(encoding, ranges.shapes, numeric, centers, rows))
    histograms = measure_histograms(encoding, ranges, numeric, rows.with_share(spare), *plan)
    quartiles = measure_noisy_numbers(encoding, ranges.shapes, numeric, centers, rows.with_rest())
    columns, bins = yield from together([quartiles, histograms])
    return [replace(column, bins=own) for column, own in zip(columns, bins, strict=True)]


def _numeric_outcomes(
    encoding: FeatureEncoding, ranges: ColumnRanges, numeric: Integers, rows: LabelledRows, room: float
) -> Steps[list[RawNumbers]]:
    if rows.budget.private:
        summing = measure_noisy_means(encoding, ranges, numeric, rows.with_share(_MEANS_SHARE))
        unknown = np.full((rows.n_clusters, len(numeric)), np.nan)
        quartiles = measure_noisy_numbers(encoding, ranges.shapes, numeric, (unknown, unknown), rows.with_rest())
        columns, sums = yield from together([quartiles, summing])
        means = [own.means(column) for own, column in zip(sums, columns, strict=True)]
    else:
        quartiles = measure_exact_numbers(encoding, ranges, numeric, rows, room)
        columns, means = yield from together([quartiles, measure_exact_means(encoding, ranges, numeric, rows)])
    return [replace(column, means=own) for column, own in zip(columns, means, strict=True)]
