"""The rounds of a clustering study: count the rows, run the method, and describe its clusters."""

from collections.abc import Sequence
from dataclasses import replace

from covey_core.clustering.method import ModelSettings
from covey_core.clustering.table import method_of
from covey_core.design.study import Study
from covey_core.disclosure.raw import RawResult
from covey_core.fitting.budget import Budget
from covey_core.fitting.steps import Steps
from covey_core.fitting.sufficiency import count_rows

from .describing import describe
from .result import ModelFile

# The description's share of the budget. Outcomes need more than Table 1 does, since they are the study's point.
# Fitted: on `studies`. It trades the table's accuracy against the clusters'.
_REPORT_SHARE = 0.2
_REPORT_SHARE_WITH_OUTCOMES = 0.26


def cluster(study: Study, settings: ModelSettings, sites: Sequence[str], budget: Budget) -> Steps[RawResult]:
    """Find the clusters by the study's method, and describe them unless the study leaves that out."""
    report_share = _report_share(study)
    budget, reserved = budget.reserving(report_share)
    n_rows, warnings = yield from count_rows(study, settings.fewest_clusters, budget)
    clusters = yield from method_of(settings).steps(study, settings, n_rows, budget)
    clusters = replace(clusters, notes=warnings + clusters.notes)
    undescribed = RawResult({"clustering": clusters})
    if not report_share or clusters.ranges is None:
        return undescribed

    # Rows are described as the published model labels them, so that every figure is about the labels that sites write.
    model = ModelFile.publish(undescribed, study, sites, budget.plan.kind)
    description, notes = yield from describe(model, clusters.ranges, budget.rest(reserved), same_rows=True)
    return RawResult({"clustering": clusters, "description": description}, notes)


def _report_share(study: Study) -> float:
    if study.report.share is not None:
        return study.report.share
    return _REPORT_SHARE_WITH_OUTCOMES if study.describe else _REPORT_SHARE
