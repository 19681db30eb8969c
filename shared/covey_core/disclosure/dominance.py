"""The dominance rule: a group's mean and spread in one column, without the few rows whose values they would show.

Without noise, size × mean is a sum. Where nearly all of a group's rows share a value, or a few lie far from the
others, that sum gives those few rows' values away. A fine histogram of the group shows both cases.
"""

from dataclasses import dataclass, replace

import numpy as np

from covey_core.base.arrays import Array, Floats, Integers
from covey_core.design.privacy import Privacy

# Rows within so many bins of the median count as sharing its value, since a tight group can straddle an edge.
_ALIKE_BINS = 1
# A row dominates if its squared deviation is this many times that of all nearer rows together: 80% of the whole.
_DOMINANCE = 4
MOST_APART = 0.25  # Of a group. In a small one, the nearer half of the rows is often that tight by chance.
_MIDDLE_OF_BIN = 0.85  # A squared distance over that of its bin's end, with four bins to an octave.


@dataclass(frozen=True)
class Screened:
    """One column's figures without the dominant rows. Arrays have an entry per group."""

    means: Floats
    mean_errors: Floats  # Standard errors.
    traces: Floats  # The most by which the values of a few rows can still have moved a mean.
    variances: Floats
    relative_spread_errors: Floats  # The standard error of the standard deviation, as a share of it.
    n_values: Floats
    n_left_out: Floats
    flat: Array  # Most rows share a value, and fewer than `min_count` differ from it.


def is_screened(privacy: Privacy) -> bool:
    """Whether figures need the dominance rule: no noise protects them, and small groups are to be hidden."""
    return privacy.level == "exact" and privacy.min_rows > 1


def screen(counts: Floats, edges: Floats, means: Floats, variances: Floats, privacy: Privacy) -> Screened:
    """Leave the dominant rows out of exact `means` and `variances`. `counts` (groups, bins) holds the same values."""
    width = edges[1] - edges[0]
    n_values = counts.sum(axis=1).clip(1)
    median_bins = (2 * counts.cumsum(axis=1) >= n_values[:, None]).argmax(axis=1)
    offsets = np.arange(counts.shape[1]) - median_bins[:, None]
    reach, flat = _reach_of_the_rest(counts, abs(offsets), privacy)

    left_out = counts * (abs(offsets) > reach[:, None])
    kept = counts - left_out
    n_left_out = left_out.sum(axis=1)
    n_kept = (n_values - n_left_out).clip(1)
    # A row that is left out is known only by its bin, so it is taken to lie in the bin's middle.
    medians = edges[median_bins] + width / 2
    deviations = n_values * (means - medians) - width * (left_out * offsets).sum(axis=1)
    kept_means = np.where(n_left_out > 0, medians + deviations / n_kept, means)
    # The histogram cannot show a few odd rows among those that it counts as alike, so rounding must hide them. That
    # allowance is the same with and without odd rows, or the digits that remain would tell where there are some.
    alike_traces = (privacy.min_rows - 1) * (_ALIKE_BINS + 1) * width / n_values
    traces = np.where(flat, alike_traces, n_left_out * width / 2 / n_kept)

    binned_means = (kept * offsets).sum(axis=1) / n_kept
    squares = (offsets - binned_means[:, None]) ** 2 + 1 / 12  # 1/12 is the variance within a bin.
    sums_of_squares = (kept * squares).sum(axis=1).clip(1 / 12)
    kept_variances = np.where(n_left_out > 0, width**2 * sums_of_squares / n_kept, variances)
    # This form of the error, unlike the textbook's for normal data, is never less than what one row adds.
    spread_errors = np.sqrt(privacy.rows_per_person * (kept * squares**2).sum(axis=1)) / (2 * sums_of_squares)
    return Screened(
        means=kept_means,
        mean_errors=np.where(flat, 0, np.sqrt(privacy.rows_per_person * kept_variances / n_kept)),
        traces=traces,
        variances=np.where(flat, width**2, kept_variances),  # A flat group's own variance is that of its odd rows.
        relative_spread_errors=np.where(flat, 0, spread_errors),
        n_values=counts.sum(axis=1),
        n_left_out=n_left_out,
        flat=flat,
    )


def with_closer_look(
    screened: Screened, means: Floats, counts: Floats, distances: Floats, privacy: Privacy
) -> Screened:
    """Give a tight cloud of values the digits that it supports, where `screen` had to take it for flat.

    `means` are those of all rows. `counts` (groups, bins) has the rows by their distance from the screened mean, and
    `distances` the ends of those bins.
    """
    n_values = screened.n_values.clip(1)
    most_alike = counts.max(axis=1)  # Rows that share a value lie at one distance.
    shared = (n_values - most_alike < privacy.min_rows) & (2 * most_alike > n_values)
    dominated = _stand_apart(counts, distances**2, privacy).any(axis=1)
    cloud = screened.flat & (n_values >= privacy.min_rows) & ~shared & ~dominated
    variances = _MIDDLE_OF_BIN * (counts * distances**2).sum(axis=1) / n_values
    # A cloud with an outlier stays flat, but the outlier's own distance bounds what rounding must hide.
    furthest = distances[counts.cumsum(axis=1).argmax(axis=1)]
    outlier_traces = np.minimum(screened.traces, (privacy.min_rows - 1) * furthest / n_values)
    traces = np.where(screened.flat & ~shared & (screened.n_left_out == 0), outlier_traces, screened.traces)
    relative_errors = np.sqrt(privacy.rows_per_person / n_values)
    return replace(
        screened,
        means=np.where(cloud, means, screened.means),
        mean_errors=np.where(cloud, relative_errors * np.sqrt(variances), screened.mean_errors),
        traces=np.where(cloud, 0, traces),
        variances=np.where(cloud, variances, screened.variances),
        relative_spread_errors=np.where(cloud, relative_errors, screened.relative_spread_errors),
        n_left_out=np.where(cloud, 0, screened.n_left_out),
        flat=screened.flat & ~cloud,
    )


def _reach_of_the_rest(counts: Floats, distances: Integers, privacy: Privacy) -> tuple[Integers, Array]:
    """Per group, the distance from the median in bins beyond which rows dominate, and whether the group is flat."""
    n_groups, n_bins = counts.shape
    cells = distances + n_bins * np.arange(n_groups)[:, None]
    at_distance = np.bincount(cells.ravel(), counts.ravel(), counts.size).astype(np.float64).reshape(counts.shape)
    flat = _few_beyond(at_distance, privacy)[:, _ALIKE_BINS]
    apart = _stand_apart(at_distance, np.arange(n_bins, dtype=np.float64) ** 2 + 1 / 12, privacy)
    reach = np.where(apart.any(axis=1), apart.argmax(axis=1), n_bins)
    return np.where(flat, _ALIKE_BINS, reach), flat


def _few_beyond(at_distance: Floats, privacy: Privacy, most_share: float = 0.5) -> Array:
    """Per group and bin of distance, whether the rows further out are a small group, and less than this share."""
    n_values = at_distance.sum(axis=1, keepdims=True)
    beyond = n_values - at_distance.cumsum(axis=1)
    few: Array = (beyond < privacy.min_rows) & (beyond < most_share * n_values)
    return few


def _stand_apart(at_distance: Floats, squares: Floats, privacy: Privacy) -> Array:
    """Per group and bin of distance but the last, whether a row in the next bin dominates all the nearer rows."""
    squares_within = (at_distance * squares).cumsum(axis=1)
    outweighs = privacy.rows_per_person * squares[1:] > _DOMINANCE * squares_within[:, :-1]
    apart: Array = outweighs & (at_distance[:, 1:] > 0) & _few_beyond(at_distance, privacy, MOST_APART)[:, :-1]
    return apart


def capped_mean(values: Floats, weights: Floats, min_count: int) -> float:
    """A weighted mean in which the largest values count as the one that `min_count` rows reach."""
    order = np.argsort(-values, kind="stable")
    position = np.searchsorted(weights[order].cumsum(), min(min_count, weights.sum() / 2))
    return float(np.average(np.minimum(values, values[order[position]]), weights=weights))
