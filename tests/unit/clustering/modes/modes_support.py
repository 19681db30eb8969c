"""Run single steps of `modes` on rows in memory, without noise, in a space that leaves their values as they are."""

import numpy as np

from covey_core.clustering.modes import tuning
from covey_core.clustering.modes.search import Search
from covey_core.disclosure.ranges import ColumnRanges
from covey_core.engine.answering import answer_exactly
from covey_core.engine.table import Table
from covey_core.fitting.budget import Budget
from covey_core.fitting.scaling import Scaling
from covey_core.privacy.accounting import NoisePlan
from covey_core.queries.query import BUDGET_PARTS
from covey_core.queries.space import Space
from covey_core.queries.statistics import Total
from covey_core.study.file import load_study


def search_of(rows, k=None, *, features=None, **privacy):
    """The search of these rows. Any `privacy` settings replace those of an exact study that hides nothing."""
    features = features or {f"x{column}": {} for column in range(rows.shape[1])}
    study = load_study({"features": features, "privacy": privacy or {"level": "exact", "min_count": 1}})
    low, high = np.nanmin(rows, axis=0), np.nanmax(rows, axis=0)
    usable = np.ones(len(low), bool)
    ranges = ColumnRanges(len(rows), low, high, low, high, usable, [], study.privacy, shapes=None)
    used = np.arange(len(study.columns))
    ones = np.ones(len(used))
    space = Space.over(study, used, low=-1e9 * ones, high=1e9 * ones, fill=np.zeros(len(used)), scale=ones)
    spread = float(np.sqrt(np.nanvar(rows, axis=0).sum()))
    scaling = Scaling(space, used, len(rows), len(low), spread, 1.0, [], np.ones(len(low)), np.zeros(len(low)))
    budget = Budget(NoisePlan(study.privacy), BUDGET_PARTS)
    return Search(study, k, ranges, scaling, budget, tuning.PRIVATE if budget.private else tuning.EXACT)


def true_totals(asked, rows):
    """A round's totals, without noise."""
    return [Total(sums.astype(float), 0.0) for sums in answer_exactly(asked.queries, Table(rows))]


def finish(steps, rows):
    """What the steps return, given every round's true totals."""
    try:
        asked = next(steps)
        while True:
            asked = steps.send(true_totals(asked, rows))
    except StopIteration as end:
        return end.value
