"""Shares of exact counts in each cluster and in all of them, from which no small count follows."""

import math

import numpy as np

from covey_core.base.arrays import Floats

from .description import Estimate
from .summaries import part_errors, share_estimate


def exact_shares(parts: Floats, n_shown: int, min_count: int) -> list[list[Estimate | None]]:
    """For each cluster, and last for all, the shares that its first `n_shown` parts have of those parts together.

    `parts` is (clusters, parts), and each line adds up to a cluster's size. Any further part is the missing values.
    The overall shares come from the same rounded counts as the clusters', so their differences tell nothing more.
    """
    sizes_are_known = bool((parts.sum(axis=1) >= min_count).all())
    shown = parts[:, :n_shown].sum(axis=1) >= min_count
    counts = np.array([_safe_parts(own, n_shown, min_count, sizes_are_known)[:n_shown] for own in parts])
    # An empty part counts here as a small one does, or an interval's width would tell that there is someone.
    may_be_rounded = ((parts < min_count).any(axis=1) | (not sizes_are_known)) & (min_count > 1)
    roundings = np.where(may_be_rounded, min_count / 3, 0)
    counts[~shown] = 0
    groups = [*zip(counts, roundings, strict=True), (counts.sum(axis=0), math.hypot(*roundings[shown]))]
    return [_estimates(own, rounding, min_count) for own, rounding in groups]


def _safe_parts(parts: Floats, n_shown: int, min_count: int, size_is_known: bool) -> Floats:
    """One cluster's counts, in multiples of `min_count` if one is small or its own size is not to be worked out."""
    has_small = (parts[:n_shown] < min_count).any() or 0 < parts[n_shown:].sum() < min_count
    if size_is_known and not has_small:
        return parts
    rounded: Floats = (parts / min_count).round() * min_count
    # Beside a known size, the way in which most of it is rounded would narrow a small count down.
    if size_is_known and 2 * parts.max() > parts.sum():
        largest = parts.argmax()
        rounded[largest] = max(rounded[largest] + parts.sum() - rounded.sum(), 0)
    return rounded


def _estimates(counts: Floats, rounding: float, min_count: int) -> list[Estimate | None]:
    if (total := counts.sum()) < min_count:
        return [None] * len(counts)
    shares = counts / total
    pairs = zip(shares, part_errors(shares, rounding, total), strict=True)
    return [share_estimate(share, share, error, total, coarse=min_count > 1) for share, error in pairs]
