"""Run early rounds on some of the rows: a sample, which saves time, or those that have most of their values."""

import math
from dataclasses import replace

import numpy as np

from covey_core.kernels.cpu.rows import MAX_SAMPLE
from covey_core.queries.groupings import AllRows
from covey_core.queries.query import Completeness, Query
from covey_core.queries.statistics import Count

from .budget import Budget
from .scaling import Scaling
from .steps import Result, Round, Steps

_SIZE_TOLERANCE = 0.03
_ROWS_PER_NOISE = 50_000  # With fewer, a sample would let the noise show.
_USUAL_SHARE = 0.8  # Of the mean number of values in a row.


def choose_sample(n_rows: float, enough: float, budget: Budget) -> Steps[int]:
    """The largest s for which one row in 2^s leaves enough rows; 0 is all rows.

    Equal rows are sampled together, so a sample of the wrong size shows that there are too many for it to be fair.
    """
    sample = min(math.floor(math.log2(max(n_rows / enough, 1))), MAX_SAMPLE)
    if not sample or n_rows / 2**sample < _ROWS_PER_NOISE * budget.noise(1.0):
        return 0
    query = Query(grouping=AllRows(), statistic=Count(), sample=sample, cost=budget.spend(0.002))
    (total,) = yield Round("drawing a sample", 0.03, [query])
    return sample if abs(total.values[0, 0] * 2**sample / n_rows - 1) < _SIZE_TOLERANCE else 0


def choose_complete_rows(scaling: Scaling, budget: Budget) -> Steps[tuple[Completeness | None, Scaling]]:
    """The rows with about the usual number of values, if others have far fewer, and the scaling with their count.

    Rows that lack the same columns lie in a plane of their own, and a search for structure would find that plane.
    """
    columns, least = np.unique(scaling.space.columns), math.ceil(_USUAL_SHARE * scaling.n_values)
    if not scaling.space.skip_missing or scaling.n_values > len(columns) - 0.01 or not 1 < least <= len(columns):
        return None, scaling
    needs = Completeness(columns=columns, least=least)
    query = Query(grouping=AllRows(), statistic=Count(), needs=needs, cost=budget.spend(0.005))
    (total,) = yield Round("counting complete rows", 0.17, [query])
    if not max(0.3 * scaling.n_rows, 10 * total.noise) < (n_rows := float(total.values[0, 0])) < scaling.n_rows:
        return None, scaling
    return needs, replace(scaling, n_rows=n_rows)


def on_some_rows(steps: Steps[Result], sample: int = 0, needs: Completeness | None = None) -> Steps[Result]:
    """The same steps, which see those rows as if they were all."""
    changes = {name: value for name, value in (("sample", sample), ("needs", needs)) if value}
    if not changes:
        return (yield from steps)
    try:
        asked = next(steps)
        while True:
            totals = yield replace(asked, queries=[query.replace(**changes) for query in asked.queries])
            asked = steps.send(totals)
    except StopIteration as end:
        result: Result = end.value
        return result
