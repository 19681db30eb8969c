"""The one round of a count."""

from collections.abc import Sequence

import numpy as np

from covey_core.design.study import Study
from covey_core.disclosure.cohort import RawCohort
from covey_core.disclosure.raw import RawResult
from covey_core.fitting.budget import Budget
from covey_core.fitting.steps import Round, Steps
from covey_core.queries.groupings import CohortStages, Grouping
from covey_core.queries.query import Query
from covey_core.queries.statistics import Count, Recorded, SiteCounts, Statistic

from .settings import CountSettings


def count(study: Study, settings: CountSettings, sites: Sequence[str], budget: Budget) -> Steps[RawResult]:
    """Count the rows at each stage of the cohort's flow and, within the cohort, the recorded values and the sites."""
    n_conditions = len(study.cohort)
    n_columns = len(study.all_features)
    # With features, the cohort has two stages: the rows that have too few values to be clustered, and the others.
    n_stages = n_conditions + (2 if study.features else 1)
    by_stage = CohortStages(group_of_stage=np.arange(n_stages))
    in_cohort = CohortStages(group_of_stage=np.array([-1] * n_conditions + [0]))

    # Each query with its weight in the budget. The flow has few entries, but its noise is in every column's share too.
    wanted: dict[str, tuple[Grouping, Statistic, float]] = {"by_stage": (by_stage, Count(), 2)}
    if n_columns:
        wanted["recorded"] = in_cohort, Recorded(columns=np.arange(n_columns)), 2
    if study.report.site_shares:
        wanted["by_site"] = in_cohort, SiteCounts(n_sites=len(sites)), 1
    total_weight = sum(weight for *_, weight in wanted.values())
    queries = [
        Query(grouping=grouping, statistic=statistic, cost=budget.spend(weight / total_weight))
        for grouping, statistic, weight in wanted.values()
    ]
    answered = yield Round("counting", 0.5, queries)
    totals = dict(zip(wanted, answered, strict=True))
    cohort = RawCohort(n_conditions, totals["by_stage"], totals.get("recorded"), totals.get("by_site"))
    return RawResult({"cohort": cohort})
