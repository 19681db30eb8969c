"""The rounds that describe a published model's clusters: a Table 1, outcomes, each site's share and a map."""

from dataclasses import replace

import numpy as np

from covey_core.base.arrays import Floats
from covey_core.design.study import Study
from covey_core.disclosure.counts import RawCounts
from covey_core.disclosure.overview import RawClusterShares, RawPublishedShares, RawSiteShares
from covey_core.disclosure.presence import ClusterSizes
from covey_core.disclosure.ranges import ColumnRanges
from covey_core.disclosure.raw import RawTree
from covey_core.disclosure.significance import Z
from covey_core.fitting.budget import Budget
from covey_core.fitting.ranges import find_ranges
from covey_core.fitting.steps import Round, Steps
from covey_core.fitting.together import together
from covey_core.queries.statistics import Count, SiteCounts

from .measuring.columns import RawColumn, measure_categorical_outcomes, measure_features, measure_outcomes
from .measuring.labelled import PROGRESS, STAGE, LabelledRows, at_once
from .measuring.pictures import measure_spread
from .result import ModelFile

MAX_CLUSTERS = 100

# Shares of the description's budget. Arbitrary: each takes from Table 1, which gets what they leave.
_SIZES_SHARE = 0.07
_SITES_SHARE = 0.1
_SPREAD_SHARES = 0.05, 0.25  # For the distances and the map: the least, and the most where Table 1 can spare it.
_OUTCOMES_SHARES = 0.15, 0.6  # The least and the most. Between them it follows the number of columns.
_OUTCOME_WEIGHT = 4  # Arbitrary: an outcome's budget against a feature's. Outcomes are the study's point.
_NUMERIC_OUTCOME_WEIGHT = 3  # Derived: against one with levels, since it needs its shape, its quartiles and its mean.
_OUTCOME_SHAPES_SHARE = 0.25  # Arbitrary: of the numeric outcomes' budget.
_SURE_SHARE_ERROR = 0.006  # Arbitrary: a Table 1 whose ranks and shares are this sure has budget to spare.
_MOST_CENTER_ERROR = 0.4  # Arbitrary: in standard deviations. A noisier centre would mislead more than it tells.
_DRIFT = 0.5  # Arbitrary: how far other rows' means may lie from a model's centres, in standard deviations.


def describe(
    model: ModelFile, ranges: ColumnRanges, budget: Budget, *, same_rows: bool = False
) -> Steps[tuple[RawTree, list[str]]]:
    """The raw figures of the model's `description`, and notes about them.

    With `same_rows` the rows are those that made the model, whose sizes then stand. Otherwise they are counted anew.
    """
    study = model.study
    if len(model.clusters) > MAX_CLUSTERS:
        return None, [f"More than {MAX_CLUSTERS} clusters are not described."]
    grouping, cluster_of_group = model.rule.grouping(study)
    published = np.array([cluster.size for cluster in model.clusters], np.float64)
    sizes = ClusterSizes(published, max(cluster.size_margin for cluster in model.clusters) / Z)
    rows = LabelledRows(grouping, np.argsort(cluster_of_group), sizes, study.privacy, budget)
    counts: dict[str, RawTree] = {"shares": RawPublishedShares(sizes.rows, model.unclustered or 0, sizes.noise)}
    if not same_rows:
        rows, counts = yield from _count(rows)

    sites = _site_shares(model.sites, rows.with_share(_SITES_SHARE)) if study.report.site_shares else at_once({})
    spread = measure_spread(model, ranges, rows.with_share(_spread_share(study, rows)))
    outcomes: Steps[tuple[list[RawColumn], list[str]]] = at_once(([], []))
    if study.describe:
        outcomes = _outcomes(study, rows.with_share(_outcomes_share(study) * budget.left))
    features = measure_features(study.encoding, ranges, _centers(model, ranges, same_rows), rows.with_rest())
    results = yield from together([features, outcomes, spread, sites])
    feature_columns, (outcome_columns, notes), (medians, plane), site_shares = results

    if (ranges.usable.any() and not feature_columns) or (study.describe and not outcome_columns):
        notes = ["Some columns are not described: they are too many for so many clusters, or have no values.", *notes]
    columns = feature_columns + outcome_columns
    return {**counts, "distances": medians, "columns": columns, "map": plane, "site_shares": site_shares}, notes


def _count(rows: LabelledRows) -> Steps[tuple[LabelledRows, dict[str, RawTree]]]:
    """The rows with their own sizes, and the description's figures for those."""
    (total,) = yield Round(STAGE, PROGRESS, [rows.query(Count(), _SIZES_SHARE)])
    sizes = total.values[rows.group_of_cluster, 0]
    shares = RawClusterShares(sizes, total.values.sum() - sizes.sum(), total.noise)
    counted = replace(rows, sizes=ClusterSizes(sizes, total.noise))
    return counted, {"shares": shares, "sizes": RawCounts(sizes, total.noise)}


def _site_shares(sites: list[str], rows: LabelledRows) -> Steps[RawTree]:
    total = yield from rows.ask(SiteCounts(n_sites=len(sites)), 1.0)
    return RawSiteShares(sites, total.values, total.noise)


def _spread_share(study: Study, rows: LabelledRows) -> float:
    least, most = _SPREAD_SHARES
    noise = 2 * _SURE_SHARE_ERROR * rows.deciding_size
    return min(max(1 - rows.budget.share_for(noise, len(study.all_features)), least), most)


def _outcome_weights(study: Study) -> Floats:
    return _OUTCOME_WEIGHT * np.where(study.described_encoding.numeric, _NUMERIC_OUTCOME_WEIGHT, 1.0)


def _outcomes_share(study: Study) -> float:
    weight = _outcome_weights(study).sum()
    return float(np.clip(weight / (weight + len(study.features)), *_OUTCOMES_SHARES))


def _outcomes(study: Study, rows: LabelledRows) -> Steps[tuple[list[RawColumn], list[str]]]:
    """The described columns, and any notes about them."""
    encoding = study.described_encoding
    if not encoding.numeric.any():
        return (yield from measure_categorical_outcomes(encoding, rows)), []
    weights = _outcome_weights(study)
    portion = rows.budget.portion(_OUTCOME_SHAPES_SHARE * weights[encoding.numeric].sum() / weights.sum())
    ranges = yield from find_ranges(encoding, rows.n_rows, rows.privacy, portion)
    rows.budget.take_back(portion)
    columns = yield from measure_outcomes(encoding, ranges, rows.with_rest())
    return columns, ranges.notes


def _centers(model: ModelFile, ranges: ColumnRanges, same_rows: bool) -> tuple[Floats, Floats]:
    """The clusters' means after the transforms, and their errors, as (clusters, features). NaN is mostly noise."""
    encoding = model.study.encoding
    centers = encoding.from_data_units(model.centers)
    errors = (encoding.from_data_units(model.centers + model.center_margins) - centers)[:, encoding.starts] / Z
    centers = centers[:, encoding.starts]
    deviations = ranges.shapes.deviations.clip(1e-90)
    # Few centres truly lie far out, so noise is the likelier cause of one that does.
    errors *= 1 + abs(centers - ranges.shapes.means) / deviations
    centers = np.where(errors > _MOST_CENTER_ERROR * deviations, np.nan, centers)
    if not same_rows:
        errors = np.hypot(errors, _DRIFT * deviations)
    return centers, errors
