"""The rounds of a validation: the clusters' shares among the new rows, and those rows' fit and drift."""

from collections.abc import Sequence

import numpy as np

from covey_core.base.errors import StudyFailed
from covey_core.design.study import Study
from covey_core.disclosure.raw import RawResult
from covey_core.disclosure.shifts import RawShifts
from covey_core.fitting.budget import Budget
from covey_core.fitting.profiles import profile
from covey_core.fitting.ranges import find_feature_ranges
from covey_core.fitting.steps import Steps
from covey_core.fitting.sufficiency import count_rows
from covey_core.tasks.cluster.describing import MAX_CLUSTERS, describe

from .settings import ValidateSettings

_SHIFTS_SHARE = 0.35  # Of the budget that the ranges leave.


def validate(study: Study, settings: ValidateSettings, sites: Sequence[str], budget: Budget) -> Steps[RawResult]:
    """Measure and describe the new rows as the frozen model labels them."""
    frozen = settings.frozen_model(study)
    if len(frozen.clusters) > MAX_CLUSTERS:
        raise StudyFailed(f"a model with more than {MAX_CLUSTERS} clusters cannot be validated")
    n_rows, warnings = yield from count_rows(study, settings.fewest_clusters, budget)
    ranges = yield from find_feature_ranges(study, n_rows, budget)

    grouping, cluster_of_group = frozen.rule.grouping(study)
    share = _SHIFTS_SHARE * budget.left
    groups = yield from profile(study.encoding, ranges, grouping, budget, share, "measuring drift", 0.6)
    scale = np.array(frozen.scale, np.float64)
    shifts = RawShifts(groups, np.argsort(cluster_of_group), frozen.centers, frozen.center_margins, scale)

    applied = frozen.replace(study=study, sites=list(sites), description=None)
    description, notes = yield from describe(applied, ranges, budget.rest(0))
    return RawResult({"description": description, "drift": shifts}, warnings + ranges.notes + notes)
