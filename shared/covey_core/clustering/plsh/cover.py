"""Find-Cover (Bhaskara and Wijewardena, 2018): representatives from PLSH buckets over a ladder of radii."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from covey_core.base.arrays import Floats, Integers
from covey_core.disclosure.significance import significance
from covey_core.fitting.budget import Budget
from covey_core.fitting.means import clipped_sums, read_means
from covey_core.fitting.sampling import on_some_rows
from covey_core.fitting.scaling import Scaling
from covey_core.fitting.steps import Round, Steps
from covey_core.queries.groupings import MAX_SLOTS, Buckets
from covey_core.queries.query import MAX_ENTRIES, Query
from covey_core.queries.space import Space
from covey_core.queries.statistics import ClippedSums, Count, SampledRows, Total

from .settings import PlshSettings

_STEP = math.sqrt(2)
_RUNGS_PER_ROUND = 4
_RUNGS_AFTER_SAMPLE = 2
_MAX_RUNGS = 64
_BUCKETS_PER_CLUSTER = 4
_MIN_BUCKETS, _MANY_BUCKETS = 800, 2_000
_SLOTS_PER_BUCKET = 10
_MEANS_SHARE, _RUNG_SHARE = 0.12, 0.012  # Of the budget.


@dataclass(frozen=True)
class Cover:
    points: Floats
    weights: Floats  # Adding up to about the number of rows.
    support: Floats  # The rows in the bucket that each came from.


@dataclass(frozen=True)
class _Filled:
    """One hashing of the rows, with its filled slots."""

    buckets: Buckets
    slots: Integers
    counts: Floats


class CoverFinder:
    """`radius` is what offsets from the origin are clipped to."""

    def __init__(
        self,
        method: PlshSettings,
        scaling: Scaling,
        space: Space,
        radius: float,
        budget: Budget,
        rng: np.random.Generator,
    ) -> None:
        self._method, self._scaling, self._space, self._radius = method, scaling, space, radius
        self._budget, self._rng = budget, rng
        self._enough = max(_BUCKETS_PER_CLUSTER * method.ks[-1], _MIN_BUCKETS)

    def find(self, sample: int) -> Steps[Cover]:
        share = self._budget.left * _MEANS_SHARE
        hashings = yield from (self._private_ladder(share) if self._budget.private else self._exact_ladder(sample))
        if not hashings:
            n_rows = np.array([self._scaling.n_rows])
            return Cover(np.zeros((1, self._space.n_dims)), n_rows, n_rows)
        parts: list[tuple[Floats, Floats, Floats]] = []
        for batch in self._batches(hashings):
            queries = [self._representatives(hashing, share / len(hashings)) for hashing in batch]
            totals = yield Round("bucket representatives", 0.4, queries)
            parts += map(self._read, batch, queries, totals)
        points, weights, support = map(np.concatenate, zip(*parts, strict=True))
        return Cover(points, weights / len(hashings), support)

    def _count(self, widths: list[float], n_slots: int, share: float = 0.0, least: float = 0.0) -> Steps[list[_Filled]]:
        method = self._method
        hashings = [
            Buckets(
                space=self._space,
                seed=int(self._rng.integers(2**62)),
                hashes=method.hashes,
                hash_dims=method.hash_dims,
                width=min(max(width, 1e-15), 1e30),
                slots=n_slots,
            )
            for width in widths
        ]
        queries = [Query(grouping=buckets, statistic=Count(), cost=self._budget.spend(share)) for buckets in hashings]
        totals = yield Round("hashing rows into buckets", 0.3, queries)
        filled = []
        for buckets, total in zip(hashings, totals, strict=True):
            slots = np.flatnonzero(total.values[:, 0] > max(least, significance(n_slots, 0.5) * total.noise))
            filled.append(_Filled(buckets, slots, total.values[slots, 0]))
        return filled

    def _exact_ladder(self, sample: int) -> Steps[list[_Filled]]:
        """Narrow the balls until there are enough buckets, and use each rung that adds half as many again."""
        method = self._method
        n_runs = method.runs or 2
        if method.width:
            # Nothing limits the buckets at a given width, so leave room for many.
            n_slots = min(MAX_SLOTS, MAX_ENTRIES // n_runs, 1024 * self._enough)
            return (yield from self._count([method.width * self._scaling.unit] * n_runs, n_slots))
        n_slots, enough = _SLOTS_PER_BUCKET * self._enough, min(self._enough, self._scaling.n_rows / 2)
        if sample:  # All rows will fill more buckets, and each two that share a slot make a false representative.
            enough = min(enough, max(2 * method.ks[-1], _MANY_BUCKETS))
        used: list[_Filled] = []
        n_buckets = 0
        for first in range(0, _MAX_RUNGS, _RUNGS_PER_ROUND):
            widths = [2 * self._radius / _STEP**rung for rung in range(first, first + _RUNGS_PER_ROUND)]
            for hashing in (yield from on_some_rows(self._count(widths, n_slots), sample)):
                if n_buckets < enough and len(hashing.slots) >= min(1.5 * n_buckets, enough):
                    used.append(hashing)
                    n_buckets = len(hashing.slots)
            if n_buckets >= enough:
                break
        if sample:  # It has found the scale, but only all rows show the small clusters.
            finest = [hashing.buckets.width for hashing in used[-_RUNGS_AFTER_SAMPLE:]]
            return (yield from self._count(finest * n_runs, 2 * n_slots))
        # Coarse rungs are repeated only by request: finer ones see the same clusters.
        repeated = [hashing.buckets.width for hashing in used if method.runs or len(hashing.slots) >= method.ks[-1] / 2]
        for _ in range(n_runs - 1 if repeated else 0):
            used += yield from self._count(repeated, n_slots)
        return used

    def _private_ladder(self, means_share: float) -> Steps[list[_Filled]]:
        """Every rung costs budget, so try a few, and keep those with most buckets big enough for a mean."""
        method, budget = self._method, self._budget
        n_runs = method.runs or 1
        least = 1.5 * budget.noise(means_share / n_runs) * math.sqrt(self._space.n_dims)
        n_slots = min(max(256, 32 * method.ks[-1]), 8192)
        share = min(budget.share_for(least / 4), _RUNG_SHARE)
        if method.width:
            tried = yield from self._count([method.width * self._scaling.unit] * n_runs, n_slots, share / n_runs, least)
        else:
            tried = []
            for rung in range(0, 12, 2):
                widths = [4 * self._scaling.spread / _STEP**rung] * n_runs
                tried += yield from self._count(widths, n_slots, share / n_runs, least)
                if _usefulness(tried[-1], method.ks[-1]) < 0.8 * max(_usefulness(one, method.ks[-1]) for one in tried):
                    break
        best = sorted(tried, key=lambda one: -_usefulness(one, method.ks[-1]))[:n_runs]
        return [hashing for hashing in best if len(hashing.slots)]

    def _batches(self, hashings: list[_Filled]) -> Iterator[list[_Filled]]:
        """Group the hashings into rounds that stay well under the size limit."""
        per_slot = (self._space.n_dims + 1) * (
            self._method.rows_per_bucket if self._method.representatives == "rows" else 1
        )
        room = max(1, MAX_ENTRIES // 4 // per_slot)
        batch: list[_Filled] = []
        for hashing in hashings:
            for start in range(0, len(hashing.slots), room):
                part = _Filled(
                    hashing.buckets, hashing.slots[start : start + room], hashing.counts[start : start + room]
                )
                if sum(len(one.slots) for one in batch) + len(part.slots) > room:
                    yield batch
                    batch = []
                batch.append(part)
        yield batch

    def _representatives(self, hashing: _Filled, share: float) -> Query:
        grouping = hashing.buckets.replace(listed=hashing.slots)
        if self._method.representatives == "rows":
            rows = SampledRows(space=self._space, per_group=self._method.rows_per_bucket, seed=grouping.seed)
            return Query(grouping=grouping, statistic=rows)
        offsets = clipped_sums(self._space, np.zeros((1, self._space.n_dims)), self._radius)
        return Query(grouping=grouping, statistic=offsets, cost=self._budget.spend(share))

    def _read(self, hashing: _Filled, query: Query, total: Total) -> tuple[Floats, Floats, Floats]:
        if isinstance(query.statistic, SampledRows):
            points, groups = query.statistic.rows(total)
            return points, hashing.counts[groups] / np.bincount(groups)[groups], hashing.counts[groups]
        assert isinstance(query.statistic, ClippedSums)
        counts, means = read_means(query.statistic, total)
        counts = np.maximum((counts + hashing.counts) / 2, 1)
        return means, counts, counts


def _usefulness(hashing: _Filled, k: int) -> float:
    """Highest when the buckets are many, even, and hold most of the rows."""
    return float(np.sqrt(np.sort(hashing.counts)[-8 * k :]).sum())
