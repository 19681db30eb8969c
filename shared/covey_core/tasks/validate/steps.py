"""The rounds of a validation: what its checks need, and then a description of the new rows."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

from covey_core.base.errors import StudyFailed
from covey_core.design.study import Study
from covey_core.disclosure.ranges import ColumnRanges
from covey_core.disclosure.raw import RawResult, RawTree
from covey_core.fitting.budget import Budget
from covey_core.fitting.ranges import find_feature_ranges
from covey_core.fitting.steps import Result, Steps
from covey_core.fitting.sufficiency import count_rows
from covey_core.tasks.cluster.describing import MAX_CLUSTERS, describe

from .measuring import PROGRESS, STAGE, NewRows, leading_outcome, measure, needs_ranges
from .settings import ValidateSettings


def validate(study: Study, settings: ValidateSettings, sites: Sequence[str], budget: Budget) -> Steps[RawResult]:
    """Measure and describe the new rows as the frozen model labels them."""
    frozen = settings.frozen_model(study)
    if len(frozen.clusters) > MAX_CLUSTERS:
        raise StudyFailed(f"a model with more than {MAX_CLUSTERS} clusters cannot be validated")
    # No centre is fitted here, so the warning of rough ones does not apply. The verdict says if rows are too few.
    n_rows, _ = yield from count_rows(study, 1, budget)
    # The verdict has the first call on the budget, so the ranges wait for what it leaves if they can.
    ranges = None
    if needs_ranges(frozen, study):
        ranges = yield from find_feature_ranges(study, n_rows, budget)
    budget = budget.rest(0)
    grouping, cluster_of_group = frozen.rule.grouping(study)
    rows = NewRows(frozen, study, n_rows, budget, grouping, list(cluster_of_group))
    measurements = yield from _as_checking(measure(rows, ranges))
    description, notes = yield from _describe(rows, sites, ranges, budget.rest(0))
    return RawResult({"description": description, "measurements": measurements}, notes)


def _as_checking(steps: Steps[Result]) -> Steps[Result]:
    """The steps under one stage. Theirs are those of a clustering study, and would make the progress jump back."""
    try:
        asked = next(steps)
        while True:
            asked = steps.send((yield replace(asked, stage=STAGE, progress=PROGRESS)))
    except StopIteration as end:
        result: Result = end.value
        return result


def _describe(
    rows: NewRows, sites: Sequence[str], ranges: ColumnRanges | None, budget: Budget
) -> Steps[tuple[RawTree, list[str]]]:
    """The raw description of the new rows and notes about it, with the budget that the checks have left."""
    study = rows.study
    try:
        ranges = ranges or (yield from _as_checking(find_feature_ranges(study, rows.n_rows, budget)))
    except StudyFailed:  # The verdict stands without a description.
        return None, ["The new rows are too few to be described under this budget."]
    if len(study.describe) == 1 and leading_outcome(rows.frozen, study):  # It has been measured.
        study = study.replace(describe={})
    applied = rows.frozen.replace(study=study, sites=list(sites), description=None)
    description, notes = yield from describe(applied, ranges, budget.rest(0))
    if unusable := ", ".join(map(repr, compress(study.features, ~ranges.usable))):
        hidden = " that stand out from the noise" if study.private else ""
        notes = [f"These have too few values{hidden} to be described: {unusable}.", *notes]
    return description, notes
