"""Index Clustering (Chen and Estrada, 2017): bin densities, primary clusters, fingerprints."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from covey_core.base.arrays import Array, Floats
from covey_core.base.errors import StudyFailed
from covey_core.columns.encoding import FeatureEncoding
from covey_core.design.study import Study
from covey_core.disclosure.clusters import UnpublishedClusters
from covey_core.disclosure.ranges import ColumnRanges
from covey_core.disclosure.rules import rounded_scales
from covey_core.disclosure.significance import significance
from covey_core.fitting.budget import Budget
from covey_core.fitting.profiles import level_depth, profile
from covey_core.fitting.ranges import find_feature_ranges
from covey_core.fitting.sampling import choose_sample, on_some_rows
from covey_core.fitting.steps import Round, Steps
from covey_core.kernels.cpu.fingerprints import MISSING
from covey_core.queries.grid import Grid, primary_clusters
from covey_core.queries.groupings import AllRows
from covey_core.queries.query import MAX_ENTRIES, MAX_NOISY_ENTRIES, Query
from covey_core.queries.statistics import Histograms

from .fingerprints import Columns, automatic_tolerance, drop_satellites, resolve
from .primary import Column, automatic_runs, level_runs, threshold_runs
from .rule import FingerprintRule, PrimaryColumn
from .settings import IndexSettings
from .stability import fingerprint_stabilities

_SAMPLE_ROWS = 500_000


@dataclass(frozen=True)
class _Resolved:
    ranges: ColumnRanges
    rule: FingerprintRule
    fingerprints: Array
    runs: list[Column]
    densities: Floats


def index(study: Study, method: IndexSettings, n_rows: float, budget: Budget) -> Steps[UnpublishedClusters]:
    # Thresholds that the study sets are counts over all rows.
    automatic = (method.min_density, method.min_cluster_size, method.depth) == (None,) * 3 and not budget.private
    sample = yield from choose_sample(n_rows, _SAMPLE_ROWS if automatic else n_rows, budget)
    resolved = yield from on_some_rows(_resolve(study, method, n_rows / 2**sample, budget), sample)
    ranges, fingerprints = replace(resolved.ranges, n_rows=n_rows), resolved.fingerprints

    encoding, (grouping, _) = study.encoding, resolved.rule.grouping(study)
    clusters = yield from profile(encoding, ranges, grouping, budget, budget.left, "measuring clusters", 0.9)
    standard = encoding.numeric[encoding.feature_of] & (study.scale == "standard")
    scale = np.where(standard, clusters.pooled_variances.clip(1e-200) ** -0.5, 1 + 0 * clusters.pooled_variances)
    if ranges.screened:
        scale = rounded_scales(scale, n_rows)
    findings = UnpublishedClusters.of_groups(clusters, resolved.rule, ranges, scale, len(fingerprints))
    sizes = np.where(findings.sizes < (method.min_cluster_size or 0), 0, findings.sizes)
    unclustered = findings.unclustered + (findings.sizes - sizes).sum()
    clustered = fingerprints[sizes >= study.privacy.min_rows]
    return replace(
        findings,
        sizes=sizes,
        stabilities=fingerprint_stabilities(resolved.densities, resolved.runs, fingerprints, clustered),
        structured=bool(len(clustered) > 1 or unclustered > n_rows / 10),
        unclustered=unclustered,
        notes=ranges.notes,
    )


def _resolve(study: Study, method: IndexSettings, n_rows: float, budget: Budget) -> Steps[_Resolved]:
    encoding, min_count = study.encoding, study.privacy.min_rows
    ranges = yield from find_feature_ranges(study, n_rows, budget, tail=0.005)

    share = budget.left * 0.45
    grid = _grid(encoding, ranges, method, budget, share)
    query = Query(grouping=AllRows(), statistic=Histograms(grid=grid), cost=budget.spend(share))
    (total,) = yield Round("bin densities", 0.3, [query])
    histograms = total.values.reshape(len(grid.columns), -1)
    runs = _primary_runs(encoding, grid, histograms[:, :-1], total.noise, method, min_count)
    if not any(column.runs for column in runs):
        raise StudyFailed("no column has a dense bin; lower method.min_density or method.depth")
    columns = _summarise(encoding, grid, runs, histograms, total.noise, ranges.n_rows)

    rng = np.random.default_rng(study.seed)
    fingerprints, counts = yield from resolve(columns, method.min_cluster_size, min_count, budget, rng)
    if not len(fingerprints):
        raise StudyFailed("no fingerprint is frequent enough to be a cluster; use fewer features, or give k")
    fingerprints, counts = drop_satellites(columns, fingerprints, counts)
    tolerance = automatic_tolerance(columns, fingerprints, counts) if method.tolerance is None else method.tolerance
    rule = _rule(encoding, columns.primaries.grid, runs, fingerprints, tolerance)
    return _Resolved(ranges, rule, fingerprints, runs, histograms[:, :-1])


def _grid(encoding: FeatureEncoding, ranges: ColumnRanges, method: IndexSettings, budget: Budget, share: float) -> Grid:
    features = np.flatnonzero(ranges.usable)
    deepest = int(math.log2((MAX_NOISY_ENTRIES if budget.private else MAX_ENTRIES) / len(features) - 1))
    depth = method.depth
    if depth is None:
        # About 2√n bins, but none so fine that an average one drowns in the noise.
        n_bins = min(2 * ranges.n_rows**0.5, ranges.n_rows / (2 * budget.noise(share, len(features)) + 1))
        depth = min(max(round(math.log2(max(n_bins, 1))), 4), 10, deepest - 2)
    depth = max(depth, level_depth(encoding))
    if depth > deepest:
        raise StudyFailed(f"depth {depth} over {len(features)} features is too large a query; the limit is {deepest}")
    margin = (ranges.high - ranges.low) / (4 if budget.private else 10)
    low, high = np.maximum(ranges.low - margin, ranges.floor), np.minimum(ranges.high + margin, ranges.ceiling)
    grid, numeric = Grid.covering(features, low[features], high[features], depth), encoding.numeric[features]
    return grid.replace(first=grid.first * numeric, exponent=grid.exponent * numeric)


def _primary_runs(
    encoding: FeatureEncoding, grid: Grid, counts: Floats, noise: float, method: IndexSettings, min_count: int
) -> list[Column]:
    numeric, n_levels = encoding.numeric[grid.columns], encoding.n_levels[grid.columns]
    if method.min_density is None and numeric.any():
        numeric_runs = iter(automatic_runs(counts[numeric], noise, min_count))
    else:
        numeric_runs = (threshold_runs(column, method.min_density or 0, min_count) for column in counts[numeric])
    threshold = max(method.min_density or 0, min_count - 1, significance(int(n_levels.sum()) + 1, 0.05) * noise)
    return [
        level_runs(column[:levels], threshold) if levels else next(numeric_runs)
        for column, levels in zip(counts, n_levels, strict=True)
    ]


def _summarise(
    encoding: FeatureEncoding, grid: Grid, runs: list[Column], histograms: Floats, noise: float, n_rows: float
) -> Columns:
    coverage = np.ones((len(runs), MISSING + 1))
    touches_next = np.zeros(coverage.shape, bool)
    for chances, touches, column in zip(coverage, touches_next, runs, strict=True):
        touches[: max(0, len(column.runs) - 1)] = [a[1] == b[0] for a, b in pairwise(column.runs)]
        chances[: len(column.runs)] = [min(1, (end - start) / column.span) for start, end in column.runs]
    missing = np.where(histograms[:, -1] > 2 * noise, histograms[:, -1], 0)
    return Columns(
        primaries=primary_clusters(grid.halved(), [column.runs for column in runs]),
        n_rows=n_rows,
        masses=[
            np.array([counts[start // 2 : (end + 1) // 2].sum() for start, end in column.runs]).clip(0)
            for counts, column in zip(histograms, runs, strict=True)
        ],
        present=(1 - missing / n_rows).clip(0),
        coverage=coverage,
        touches_next=touches_next & encoding.numeric[grid.columns, None],
        background=float(np.median([column.background for column in runs])),
    )


def _rule(
    encoding: FeatureEncoding, grid: Grid, runs: list[Column], fingerprints: Floats, tolerance: int
) -> FingerprintRule:
    settings = zip(grid.columns, grid.first.tolist(), grid.exponent.tolist(), runs, strict=True)
    return FingerprintRule(
        depth=grid.depth,
        columns=[
            PrimaryColumn(feature=encoding.names[feature], first=first, exponent=exponent, runs=column.runs)
            for feature, first, exponent, column in settings
        ],
        fingerprints=[[None if id_ == MISSING else id_ for id_ in row] for row in fingerprints.tolist()],
        clusters=list(range(len(fingerprints))),
        tolerance=tolerance,
    )
