"""Find-Cover (Bhaskara and Wijewardena, 2018): representatives from the buckets of several hashings.

The paper takes a few random rows from each bucket. By default a bucket's mean stands in for them, since a mean is a
sum, which can be masked and given noise.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from covey_core.base.arrays import Floats
from covey_core.fitting.means import clipped_sums, read_means
from covey_core.fitting.steps import Round, Steps
from covey_core.queries.query import MAX_ENTRIES, Query
from covey_core.queries.statistics import ClippedSums, SampledRows, Total

from . import tuning
from .ladder import Hashing, exact_ladder, private_ladder
from .problem import Problem


@dataclass(frozen=True)
class Cover:
    """Weighted points, of which some lie near every cluster."""

    points: Floats  # (representatives, dimensions of the hashed space)
    weights: Floats  # Adding up to about the number of rows.
    bucket_sizes: Floats  # The rows in the bucket that each came from.


def find_cover(problem: Problem) -> Steps[Cover]:
    """Hash the rows, and fetch the representatives of the filled buckets."""
    budget_share = problem.budget.left * tuning.BUCKET_MEANS_BUDGET_SHARE
    if problem.budget.private:
        hashings = yield from private_ladder(problem, budget_share)
    else:
        hashings = yield from exact_ladder(problem)
    if not hashings:  # No bucket stands out from the noise, so the mean represents all rows.
        n_rows = np.array([problem.scaling.n_rows])
        return Cover(np.zeros((1, problem.hashed_space.n_dims)), n_rows, n_rows)

    parts: list[Cover] = []
    for batch in in_batches(hashings, _slots_per_round(problem)):
        queries = [_query_for(problem, hashing, budget_share / len(hashings)) for hashing in batch]
        totals = yield Round("bucket representatives", progress=0.4, queries=queries)
        parts += map(_read_representatives, batch, queries, totals)
    return Cover(
        points=np.concatenate([part.points for part in parts]),
        weights=np.concatenate([part.weights for part in parts]) / len(hashings),  # Each hashing counts every row.
        bucket_sizes=np.concatenate([part.bucket_sizes for part in parts]),
    )


def in_batches(hashings: Sequence[Hashing], max_slots: int) -> Iterator[list[Hashing]]:
    """Group the hashings into batches of at most `max_slots` slots, cutting up any that has more."""
    batch: list[Hashing] = []
    for hashing in hashings:
        for start in range(0, hashing.n_filled, max_slots):
            span = slice(start, start + max_slots)
            part = Hashing(hashing.buckets, hashing.slots[span], hashing.counts[span])
            if sum(earlier.n_filled for earlier in batch) + part.n_filled > max_slots:
                yield batch
                batch = []
            batch.append(part)
    yield batch


def _slots_per_round(problem: Problem) -> int:
    """As many slots as keep a round of representatives well under the size limit."""
    entries_per_slot = problem.hashed_space.n_dims + 1
    if problem.settings.representatives == "rows":
        entries_per_slot *= problem.settings.rows_per_bucket
    return max(1, MAX_ENTRIES // tuning.ROUND_HEADROOM // entries_per_slot)


def _query_for(problem: Problem, hashing: Hashing, budget_share: float) -> Query:
    """The query for a few rows, or the mean, of each filled slot."""
    space = problem.hashed_space
    grouping = hashing.buckets.replace(listed=hashing.slots)
    if problem.settings.representatives == "rows":
        rows = SampledRows(space=space, per_group=problem.settings.rows_per_bucket, seed=grouping.seed)
        return Query(grouping=grouping, statistic=rows)
    offsets = clipped_sums(space, np.zeros((1, space.n_dims)), problem.radius)
    return Query(grouping=grouping, statistic=offsets, cost=problem.budget.spend(budget_share))


def _read_representatives(hashing: Hashing, query: Query, total: Total) -> Cover:
    """The cover that one hashing gives by itself."""
    if isinstance(query.statistic, SampledRows):
        points, slot_of_point = query.statistic.rows(total)
        bucket_sizes = hashing.counts[slot_of_point]
        n_sampled = np.bincount(slot_of_point)[slot_of_point]
        return Cover(points, bucket_sizes / n_sampled, bucket_sizes)
    assert isinstance(query.statistic, ClippedSums)
    recounts, means = read_means(query.statistic, total)
    counts = np.maximum((recounts + hashing.counts) / 2, 1)  # Each bucket has been counted twice, with other noise.
    return Cover(means, counts, counts)
