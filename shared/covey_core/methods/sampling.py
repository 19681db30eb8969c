"""Run early rounds on a sample of the rows. It saves time, and only the exact level has rows to spare."""

import math
from dataclasses import replace

from ..kernels.rows import MAX_SAMPLE
from ..queries.groupings import AllRows
from ..queries.query import Query
from ..queries.statistics import Count
from .steps import Budget, Result, Round, Steps

_SIZE_TOLERANCE = 0.03


def choose_sample(n_rows: float, enough: float, budget: Budget) -> Steps[int]:
    """The largest s for which one row in 2^s leaves enough rows; 0 is all rows.

    Equal rows are sampled together, so a sample of the wrong size shows that there are too many for it to be fair.
    """
    sample = min(math.floor(math.log2(max(n_rows / enough, 1))), MAX_SAMPLE)
    if budget.private or not sample:
        return 0
    (total,) = yield Round("drawing a sample", 0.03, [Query(grouping=AllRows(), statistic=Count(), sample=sample)])
    return sample if abs(total.values[0, 0] * 2**sample / n_rows - 1) < _SIZE_TOLERANCE else 0


def on_sample(steps: Steps[Result], sample: int) -> Steps[Result]:
    """The same steps, which see the sample as if it were all rows."""
    if not sample:
        return (yield from steps)
    try:
        asked = next(steps)
        while True:
            totals = yield replace(asked, queries=[query.replace(sample=sample) for query in asked.queries])
            asked = steps.send(totals)
    except StopIteration as end:
        result: Result = end.value
        return result
