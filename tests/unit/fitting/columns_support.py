"""Run the steps that describe and scale columns on one pooled table, with the noise of five sites."""

from dataclasses import dataclass

import numpy as np

from covey_core.disclosure.ranges import ColumnRanges
from covey_core.engine.answering import answer_exactly
from covey_core.engine.table import Table
from covey_core.fitting.budget import Budget
from covey_core.fitting.ranges import find_feature_ranges
from covey_core.fitting.scaling import Scaling, fit_scaling
from covey_core.privacy.accounting import NoisePlan
from covey_core.queries.access import why_not_allowed
from covey_core.queries.query import BUDGET_PARTS
from covey_core.queries.statistics import Total
from covey_core.study.file import load_study


@dataclass
class Described:
    ranges: ColumnRanges
    scaling: Scaling
    spent: float
    n_rounds: int

    @property
    def shapes(self):
        return self.ranges.shapes

    @property
    def deviations(self):
        """What each coordinate is divided by."""
        return self.scaling.unit / self.scaling.space.scale


def drive(steps, study, rows, plan, seed):
    """What the steps return, and their number of rounds."""
    rng = np.random.default_rng(seed)
    table = Table(rows)
    totals = None
    for n_rounds in range(100):
        try:
            queries = steps.send(totals).queries
        except StopIteration as end:
            return end.value, n_rounds
        totals = []
        for query, answer in zip(queries, answer_exactly(queries, table), strict=True):
            assert why_not_allowed(query, study) is None
            noise = plan.total_sigma(query.statistic.l2_sensitivity_squared, query.cost)
            totals.append(Total(answer + noise * rng.normal(size=answer.shape), noise))
    raise AssertionError("the steps do not end")


def describe(columns, features=None, *, level="private", seed=0, **settings):
    """`columns` has each feature's transformed values, and `features` the settings of some."""
    features = {name: {} for name in columns} | (features or {})
    study = load_study({"method": {"k": 2}, "privacy": {"level": level}, "features": features, **settings})
    rows = np.column_stack(list(columns.values())).astype(float)
    budget = Budget(NoisePlan(study.privacy, n_sites=5), BUDGET_PARTS)

    def steps():
        ranges = yield from find_feature_ranges(study, len(rows), budget, refine_declared=study.scale == "standard")
        return ranges, (yield from fit_scaling(study, ranges, budget))

    (ranges, scaling), n_rounds = drive(steps(), study, rows, budget.plan, seed)
    return Described(ranges, scaling, 1 - budget.left, n_rounds)


def pooled_deviations(columns):
    """Each column's standard deviation without the outer thousandth at each end."""
    return np.array([np.nanstd(one.clip(*np.nanquantile(one, [0.001, 0.999]))) for one in columns.values()])
