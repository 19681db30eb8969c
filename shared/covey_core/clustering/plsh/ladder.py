"""Hash the rows at a ladder of ever narrower widths, and keep the hashings whose buckets are worth a representative.

The paper's Find-Cover uses every radius that a cluster could have. Here the ladder ends once the buckets are enough.
A *slot* is the paper's second-level bin: buckets are far too many to list, so each is hashed to one of a few slots.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from covey_core.base.arrays import Floats, Integers
from covey_core.disclosure.significance import significance
from covey_core.fitting.sampling import on_some_rows
from covey_core.fitting.steps import Round, Steps
from covey_core.queries.groupings import MAX_SLOTS, Buckets
from covey_core.queries.query import MAX_ENTRIES, Query
from covey_core.queries.statistics import Count

from . import tuning
from .problem import Problem

# The widths that `Buckets` accepts.
_MIN_WIDTH = 1e-15
_MAX_WIDTH = 1e30


@dataclass(frozen=True)
class Hashing:
    """One hashing of the rows: its filled slots, and the number of rows in each."""

    buckets: Buckets
    slots: Integers
    counts: Floats

    @property
    def n_filled(self) -> int:
        return len(self.slots)


def exact_ladder(problem: Problem) -> Steps[list[Hashing]]:
    """The hashings of an exact study: several runs at each useful width."""
    settings = problem.settings
    n_wanted = max(tuning.BUCKETS_PER_CLUSTER * problem.max_k, tuning.MIN_BUCKETS)
    if settings.width:
        n_slots = min(MAX_SLOTS, MAX_ENTRIES // problem.n_runs, tuning.SLOTS_PER_BUCKET_AT_SET_WIDTH * n_wanted)
        return (yield from _hash_rows(problem, [settings.width * problem.scaling.unit] * problem.n_runs, n_slots))

    n_slots = tuning.SLOTS_PER_BUCKET * n_wanted
    enough = min(n_wanted, problem.scaling.n_rows / tuning.ROWS_PER_BUCKET)
    if problem.sample:
        enough = min(enough, max(tuning.SAMPLED_BUCKETS_PER_CLUSTER * problem.max_k, tuning.MANY_BUCKETS))
    hashings = yield from on_some_rows(_descend(problem, n_slots, enough), problem.sample)

    if problem.sample:  # It has found the scale, but only all rows show the small clusters.
        finest = [hashing.buckets.width for hashing in hashings[-tuning.RUNGS_AFTER_SAMPLE :]]
        n_slots = tuning.SLOTS_PER_BUCKET_AFTER_SAMPLE * n_wanted
        return (yield from _hash_rows(problem, finest * problem.n_runs, n_slots))

    # Coarse rungs are repeated only by request: finer ones see the same clusters.
    fewest_filled = 0 if settings.runs else tuning.REPEATED_BUCKETS_PER_CLUSTER * problem.max_k
    repeated = [hashing.buckets.width for hashing in hashings if hashing.n_filled >= fewest_filled]
    if repeated:
        for _ in range(problem.n_runs - 1):
            hashings += yield from _hash_rows(problem, repeated, n_slots)
    return hashings


def _descend(problem: Problem, n_slots: int, enough: float) -> Steps[list[Hashing]]:
    """Narrow the width until `enough` slots are filled. Returns the rungs that filled clearly more than the last."""
    top_width = tuning.EXACT_TOP_WIDTH * problem.radius
    used: list[Hashing] = []
    n_filled = 0
    for first in range(0, tuning.MAX_EXACT_RUNGS, tuning.RUNGS_PER_ROUND):
        rungs = range(first, first + tuning.RUNGS_PER_ROUND)
        hashings = yield from _hash_rows(problem, [_width_at(rung, top_width) for rung in rungs], n_slots)
        for hashing in hashings:
            if hashing.n_filled >= enough:
                return [*used, hashing]
            if hashing.n_filled >= tuning.MIN_BUCKET_GROWTH * n_filled:
                used.append(hashing)
                n_filled = hashing.n_filled
    return used


def private_ladder(problem: Problem, means_budget_share: float) -> Steps[list[Hashing]]:
    """The hashings of a private study: every rung costs budget, so try a few and keep the most useful.

    Only buckets with enough rows for a mean count, given that `means_budget_share` will buy the means.
    """
    budget = problem.budget
    n_runs = problem.n_runs
    k = problem.max_k
    means_noise = budget.noise(means_budget_share / n_runs)
    min_count = tuning.BUCKET_SIGNAL_TO_NOISE * means_noise * math.sqrt(problem.hashed_space.n_dims)
    rung_budget_share = min(budget.share_for(min_count / tuning.BUCKET_ROWS_PER_NOISE), tuning.MAX_RUNG_BUDGET_SHARE)
    n_slots = min(max(tuning.MIN_PRIVATE_SLOTS, tuning.PRIVATE_SLOTS_PER_CLUSTER * k), tuning.MAX_PRIVATE_SLOTS)
    if problem.settings.width:
        widths = [problem.settings.width * problem.scaling.unit]
    else:
        top_width = tuning.PRIVATE_TOP_WIDTH * problem.scaling.spread
        widths = [_width_at(rung, top_width) for rung in tuning.PRIVATE_RUNGS]

    tried: list[Hashing] = []
    for width in widths:
        tried += yield from _hash_rows(problem, [width] * n_runs, n_slots, rung_budget_share / n_runs, min_count)
        scores = [usefulness(hashing.counts, k) for hashing in tried]
        if scores[-1] < tuning.USEFULNESS_DROP * max(scores):
            break
    best = sorted(tried, key=lambda hashing: -usefulness(hashing.counts, k))[:n_runs]
    return [hashing for hashing in best if hashing.n_filled]


def usefulness(counts: Floats, k: int) -> float:
    """A score of buckets with these counts, which is highest when they are many, even, and hold most of the rows."""
    fullest = np.sort(counts)[-tuning.USEFUL_BUCKETS_PER_CLUSTER * k :]
    return float(np.sqrt(fullest).sum())


def _width_at(rung: int, top_width: float) -> float:
    return top_width / tuning.RUNG_RATIO**rung


def _hash_rows(
    problem: Problem, widths: Sequence[float], n_slots: int, budget_share: float = 0.0, min_count: float = 0.0
) -> Steps[list[Hashing]]:
    """Count the rows per slot under a fresh hash for each width, in one round. Each hash costs `budget_share`.

    A slot is filled if its count is above `min_count` and stands out from the noise.
    """
    groupings = [
        Buckets(
            space=problem.hashed_space,
            seed=int(problem.rng.integers(2**62)),
            hashes=problem.settings.hashes,
            hash_dims=problem.settings.hash_dims,
            width=min(max(width, _MIN_WIDTH), _MAX_WIDTH),
            slots=n_slots,
        )
        for width in widths
    ]
    queries = [
        Query(grouping=buckets, statistic=Count(), cost=problem.budget.spend(budget_share)) for buckets in groupings
    ]
    totals = yield Round("hashing rows into buckets", progress=0.3, queries=queries)
    hashings = []
    for buckets, total in zip(groupings, totals, strict=True):
        counts = total.values[:, 0]
        by_chance = significance(n_slots, tuning.FALSE_BUCKETS) * total.noise
        slots = np.flatnonzero(counts > max(min_count, by_chance))
        hashings.append(Hashing(buckets, slots, counts[slots]))
    return hashings
