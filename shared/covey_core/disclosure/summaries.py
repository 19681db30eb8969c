"""Publication of what describes the clusters: from raw counts to figures that show no small group and no extreme."""

import math

import numpy as np

from covey_core.base.arrays import Floats, Integers

from .description import Estimate, Summary
from .digits import power_of_ten_below, round_to
from .significance import Z, significance

_SHOWN_BINS = 32
_MAX_RANK_ERROR = 0.1  # A quartile that could as well be the next is not worth showing.
_MAX_HALF_WIDTH = 0.35  # Nor is a share with a wider interval.
_FINEST_SHARE = 1e-4
_SLACK = 1e-6  # In steps. An end that is a multiple of the step, but for its last bits, stays where it is.


def estimate_of(value: float, low: float, high: float, step: float) -> Estimate:
    """An estimate in multiples of `step`. The interval is rounded outward, so that it still covers what it did."""
    ends = round_to(np.array([math.floor(low / step + _SLACK), math.ceil(high / step - _SLACK)]) * step, step)
    return Estimate(value=float(round_to(value, step)), low=ends[0], high=ends[1])


def safe_counts(counts: Floats, min_count: int) -> tuple[Floats, float]:
    """Parts of a known whole, and the error of their rounding. If one is small, it would follow from the others."""
    counts = counts.clip(0).round()
    if min_count > 1 and (counts < min_count).any():
        return (counts / min_count).round() * min_count, min_count / 3
    return counts, 0.0


def dense_counts(counts: Floats, noise: float, min_count: int) -> Integers:
    """The cells of a histogram that are neither small nor noise, in multiples of `min_count`."""
    dense = (counts >= min_count) & (counts > significance(counts.size, 0.5) * noise)
    shown: Integers = np.where(dense, (counts / min_count).round() * min_count, 0).astype(np.int64)
    return shown


def shares_of(counts: Floats, others: float, noise: float, min_count: int) -> list[Estimate | None]:
    """Each count's share of them all, as Wilson's interval with the noise counted as a loss of rows."""
    safe, rounding = safe_counts(np.append(counts, others) if others >= 1 else counts, min_count)
    counts = safe[: len(counts)]
    total = counts.sum()
    if total < max(min_count, 3 * noise):
        return [None] * len(counts)
    estimates: list[Estimate | None] = []
    for share in counts / total:
        blur = (noise**2 + rounding**2) * ((1 - share) ** 2 + (len(counts) - 1) * share**2) / total**2
        middle = (share + Z**2 / (2 * total)) / (1 + Z**2 / total)
        sampling = (share * (1 - share) / total + Z**2 / (4 * total**2)) / (1 + Z**2 / total) ** 2
        half = Z * math.sqrt(sampling + blur)
        low = max(0, min(middle - half, share))
        high = min(1, max(middle + half, share))
        step = _FINEST_SHARE
        if min_count > 1 and not noise:
            step = max(step, float(power_of_ten_below(half / Z)))
        estimate = estimate_of(share, low, high, step)
        estimates.append(estimate if half <= _MAX_HALF_WIDTH else None)
    return estimates


def quantile_of(counts: Floats, edges: Floats, level: float, noise: float, min_count: int) -> float | None:
    """A histogram's quantile. It is hidden unless `min_count` rows lie on each side of it."""
    total = counts.sum()
    if total * min(level, 1 - level) < min_count or noise * math.sqrt(len(counts)) / 2 > _MAX_RANK_ERROR * total:
        return None
    running = _running_counts(counts)
    at = int(np.searchsorted(running, level * total)) - 1
    beside = np.pad(counts, 1)[[at, at + 2]].max()
    holds_one_whole_number = edges[at] == round(edges[at]) and edges[at] > edges[at + 1] - 1
    if holds_one_whole_number and beside < counts[at] / 5:
        return float(edges[at])
    return float(np.interp(level * total, running[at : at + 2], edges[at : at + 2]))


def quantile_error(counts: Floats, edges: Floats, level: float) -> float:
    """The standard error of a quantile of exact counts, and at least half of its bin.

    Within a bin the quantile is interpolated, and its further digits would count the few rows outside the bin.
    """
    running = _running_counts(counts)
    total = running[-1]
    rank = level * total
    rank_error = math.sqrt(total * level * (1 - level))
    below, value, above = np.interp([rank - rank_error, rank, rank + rank_error], running, edges)
    at = min(max(int(np.searchsorted(running, rank)), 1), len(counts))
    # The nearer side counts, since the other may reach across a gap between two groups of values.
    return float(max(min(value - below, above - value), (edges[at] - edges[at - 1]) / 2))


def _running_counts(counts: Floats) -> Floats:
    """The rows below each edge, made to rise even where noise is negative."""
    running = np.append(0, counts.cumsum())
    rising: Floats = (np.maximum.accumulate(running) + np.minimum.accumulate(running[::-1])[::-1]) / 2
    return rising


def _missing_share(present: float, missing: float, noise: float, min_count: int) -> float | None:
    (present, missing), _ = safe_counts(np.array([present, missing]), min_count)
    return round(missing / (present + missing), 2) if present + missing >= max(min_count, 10 * noise) else None


def level_summary(counts: Floats, missing: float, noise: float, min_count: int) -> Summary:
    """One cluster's summary of a categorical column, from its count of each level."""
    return Summary(
        missing=_missing_share(counts.sum(), missing, noise, min_count),
        shares=shares_of(counts, missing, noise, min_count),
    )


def number_summary(
    counts: Floats, missing: float, quartiles: Floats, shown: Integers, noise: float, min_count: int
) -> Summary:
    """One cluster's summary of a numeric column. `quartiles` and `shown` have been made safe already."""
    first, median, third = (None if math.isnan(value) else value for value in quartiles)
    return Summary(
        missing=_missing_share(counts.sum(), missing, noise, min_count),
        quartiles=(first, median, third),
        histogram=shown.tolist(),
    )


def shown_histograms(counts: Floats, edges: Floats, noise: float, min_count: int) -> tuple[Integers, Floats]:
    """A few wide bins per cluster, over the span in which any is dense."""
    merged = max(1, counts.shape[1] // _SHOWN_BINS)
    coarse = dense_counts(counts.reshape(len(counts), -1, merged).sum(axis=2), noise * merged**0.5, min_count)
    if not len(filled := np.flatnonzero(coarse.any(axis=0))):
        return coarse[:, :0], edges[:0]
    return coarse[:, filled[0] : filled[-1] + 1], edges[::merged][filled[0] : filled[-1] + 2]
