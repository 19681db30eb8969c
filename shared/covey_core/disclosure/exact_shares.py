"""Shares of exact counts in each cluster and in all of them, from which no small count follows."""

import math
from typing import NamedTuple

import numpy as np

from covey_core.base.arrays import Floats

from .description import Estimate
from .summaries import part_errors, share_estimate

# With more parts, their rounding errors seldom all point one way, and together they would distort the largest part.
_MOST_PARTS_WITH_REMAINDER = 6  # Arbitrary.


class ExactShares(NamedTuple):
    """Each list has an entry for each cluster, and a last one for all of them."""

    of_values: list[list[Estimate | None]]  # Each kind of value's share of the rows that have a value.
    missing: list[Estimate | None]


def exact_shares(parts: Floats, min_count: int) -> ExactShares:
    """The shares of `parts`, (clusters, parts), whose last is the missing values. A line adds up to a cluster's size.

    All come from one set of rounded counts, so that together they tell no more than that.
    """
    sizes_are_known = bool((parts.sum(axis=1) >= min_count).all())
    counts = np.array([_safe_parts(own, min_count, sizes_are_known) for own in parts])
    # An empty part counts here as a small one does, or an interval's width would tell that there is someone.
    may_be_rounded = ((parts < min_count).any(axis=1) | (not sizes_are_known)) & (min_count > 1)
    roundings = np.where(may_be_rounded, min_count / 3, 0)

    def shares(own_counts: Floats, n_rows: Floats) -> list[list[Estimate | None]]:
        shown = n_rows >= min_count
        kept = np.where(shown[:, None], own_counts, 0)
        groups = [*zip(kept, roundings, strict=True), (kept.sum(axis=0), math.hypot(*roundings[shown]))]
        return [_estimates(own, rounding, min_count) for own, rounding in groups]

    missing_or_not = np.column_stack([counts[:, -1], counts[:, :-1].sum(axis=1)])
    missing = [pair[0] for pair in shares(missing_or_not, parts.sum(axis=1))]
    return ExactShares(shares(counts[:, :-1], parts[:, :-1].sum(axis=1)), missing)


def rounded_parts(parts: Floats, min_count: int, *, size_is_known: bool) -> Floats:
    """One group's counts, of which the last is the missing values, in multiples of `min_count` but for the largest.

    Beside the group's size, the way in which all of them are rounded would narrow a small count down. So the largest
    is never rounded itself, and takes what the others leave.
    """
    rounded: Floats = (parts / min_count).round() * min_count
    if len(parts) > _MOST_PARTS_WITH_REMAINDER and 2 * parts.max() <= parts.sum():
        return rounded
    size = parts.sum() if size_is_known else (parts.sum() / min_count).round() * min_count
    largest = parts.argmax()
    rounded[largest] = 0
    rounded[largest] = max(size - rounded.sum(), rounded.max())
    return rounded


def _safe_parts(parts: Floats, min_count: int, size_is_known: bool) -> Floats:
    """One cluster's counts, rounded if one is small or its own size is not to be worked out."""
    has_small = (parts[:-1] < min_count).any() or 0 < parts[-1] < min_count
    if size_is_known and not has_small:
        return parts
    return rounded_parts(parts, min_count, size_is_known=size_is_known)


def _estimates(counts: Floats, rounding: float, min_count: int) -> list[Estimate | None]:
    if (total := counts.sum()) < min_count:
        return [None] * len(counts)
    shares = counts / total
    errors = part_errors(shares, rounding, total)
    # The largest part may have taken up the rounding errors of all the others.
    of_all_others = rounding * math.sqrt(len(counts) - 1) / total
    errors = np.where(counts == counts.max(), np.maximum(errors, of_all_others), errors)
    pairs = zip(shares, errors, strict=True)
    return [share_estimate(share, share, error, total, coarse=min_count > 1) for share, error in pairs]
