"""Run one step of `plsh` on a few rows, without noise."""

import numpy as np

from covey_core.clustering.plsh.problem import set_up
from covey_core.engine.answering import answer_exactly
from covey_core.engine.table import Table
from covey_core.fitting.budget import Budget
from covey_core.privacy.accounting import BUDGET_PARTS, NoisePlan
from covey_core.study.file import load_study
from covey_core.study.runner import as_totals

CORNERS = np.array([[-10.0, 0], [10, 0], [0, 20]])


def around_corners(*sizes):
    """So many rows within about 0.5 of each corner."""
    rows = np.repeat(CORNERS[: len(sizes)], sizes, axis=0)
    return rows + np.random.default_rng(0).normal(0, 0.2, rows.shape)


class Bench:
    """Rows, and the `problem` of an exact study of them."""

    def __init__(self, rows, min_count=1, **settings):
        features = {f"x{number}": {} for number in range(rows.shape[1])}
        privacy = {"level": "exact", "min_count": min_count}
        study = load_study({"method": settings, "features": features, "privacy": privacy, "scale": "none"})
        self._table = Table(rows)
        self._plan = NoisePlan(study.privacy)
        self.problem = self.run(set_up(study, study.method, len(rows), Budget(self._plan, BUDGET_PARTS)))

    def run(self, steps):
        """The steps' result."""
        try:
            asked = next(steps)
            while True:
                sums = answer_exactly(asked.queries, self._table)
                asked = steps.send(as_totals(asked.queries, sums, self._plan))
        except StopIteration as end:
            return end.value

    def scaled(self, points):
        space = self.problem.scaling.space
        return (np.array(points) - space.fill) * space.scale

    def unscaled(self, points):
        return self.problem.scaling.unscaled(points, points.shape[1])
