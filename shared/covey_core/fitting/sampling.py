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

# The relative error in a sample's size beyond which it is unfair.
# Arbitrary: chance alone moves the size of a sample of 50,000 distinct rows by about 0.005.
_SIZE_TOLERANCE = 0.03
# A sample's rows, over the noise of a count that has the whole budget.
# Arbitrary: with fewer, more studies save time by a sample, and the noise shows more.
_ROWS_PER_NOISE = 50_000
# The budget shares of counting the sample and the complete rows. Arbitrary: rough counts will do.
_SAMPLE_BUDGET_SHARE = 0.002
_COMPLETE_BUDGET_SHARE = 0.005
# A row is complete if it has this proportion of the mean number of values.
# Arbitrary: higher leaves out rows with a few chance gaps too.
_USUAL_SHARE = 0.8
# With fewer missing values in a row, on average, all rows are used. Arbitrary: it saves a round on full tables.
_FEW_GAPS = 0.01
# Complete rows are used alone if they are more than this proportion of all, and so many times their count's noise.
# Arbitrary: fewer would stand for all rows less well.
_MIN_COMPLETE_SHARE = 0.3
_MIN_COMPLETE_PER_NOISE = 10


def choose_sample(n_rows: float, enough: float, budget: Budget) -> Steps[int]:
    """The largest s for which one row in 2^s leaves `enough` rows; 0 is all rows.

    Equal rows are sampled together, so a sample of the wrong size shows that there are too many for it to be fair.
    """
    n_halvings = math.floor(math.log2(max(n_rows / enough, 1)))
    sample = min(n_halvings, MAX_SAMPLE)
    if sample == 0 or n_rows / 2**sample < _ROWS_PER_NOISE * budget.noise(1.0):
        return 0
    query = Query(grouping=AllRows(), statistic=Count(), sample=sample, cost=budget.spend(_SAMPLE_BUDGET_SHARE))
    (total,) = yield Round("drawing a sample", progress=0.03, queries=[query])
    size_error = total.values[0, 0] * 2**sample / n_rows - 1
    return sample if abs(size_error) < _SIZE_TOLERANCE else 0


def choose_complete_rows(scaling: Scaling, budget: Budget) -> Steps[tuple[Completeness | None, Scaling]]:
    """The rows with about the usual number of values, and the scaling with their count. None stands for all rows.

    Rows that lack the same columns lie in a plane of their own, and a search for structure would find that plane.
    """
    columns = np.unique(scaling.space.columns)
    min_values = math.ceil(_USUAL_SHARE * scaling.n_values)
    has_gaps = scaling.space.skip_missing and scaling.n_values <= len(columns) - _FEW_GAPS
    if not has_gaps or min_values <= 1:
        return None, scaling

    needs = Completeness(columns=columns, least=min_values)
    query = Query(grouping=AllRows(), statistic=Count(), needs=needs, cost=budget.spend(_COMPLETE_BUDGET_SHARE))
    (total,) = yield Round("counting complete rows", progress=0.17, queries=[query])
    n_complete = float(total.values[0, 0])
    too_few = max(_MIN_COMPLETE_SHARE * scaling.n_rows, _MIN_COMPLETE_PER_NOISE * total.noise)
    if too_few < n_complete < scaling.n_rows:
        return needs, replace(scaling, n_rows=n_complete)
    return None, scaling


def on_some_rows(steps: Steps[Result], sample: int = 0, needs: Completeness | None = None) -> Steps[Result]:
    """The same steps, run on a sample or on the complete rows, which they see as if they were all."""
    changes: dict[str, object] = {}
    if sample:
        changes["sample"] = sample
    if needs:
        changes["needs"] = needs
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
