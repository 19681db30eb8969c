"""Index Clustering (Chen and Estrada, 2017), from sums over the sites' rows.

1. Count each column's values in 2^depth bins (the paper's section 3.1.1; densities.py).
2. Merge each column's dense bins into primary clusters (3.1.2; primary.py). A row's fingerprint is its primary cluster
   in every column.
3. The frequent fingerprints are the clusters (3.1.3; fingerprints.py). Rows that match none are noise.

Unlike in the paper, the thresholds come from the data unless the study sets them, no site lists its fingerprints, and
a row may stray from its cluster's fingerprint in a few columns (strays.py).
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from covey_core.base.arrays import Array, Floats
from covey_core.base.errors import StudyFailed
from covey_core.design.study import Study
from covey_core.disclosure.clusters import UnpublishedClusters
from covey_core.disclosure.means import Profiles
from covey_core.disclosure.ranges import ColumnRanges
from covey_core.disclosure.rules import rounded_scales
from covey_core.fitting.advice import with_reproducibility
from covey_core.fitting.budget import Budget
from covey_core.fitting.profiles import profile
from covey_core.fitting.ranges import find_feature_ranges
from covey_core.fitting.sampling import choose_sample, on_some_rows
from covey_core.fitting.steps import Steps

from . import tuning
from .densities import BinDensities, measure_densities, without_combs
from .fingerprints import Candidates, FingerprintSearch
from .primary import ColumnRuns, find_runs
from .reproducibility import Rehearsal
from .rule import FingerprintRule
from .settings import IndexSettings
from .stability import fingerprint_stabilities
from .stand_in import draw_stand_in
from .strays import automatic_tolerance, has_close_rival, without_strays
from .summary import summarise
from .tuning import LevelTuning


@dataclass(frozen=True)
class _Found:
    """The rule that the three steps found, with what it was found from."""

    ranges: ColumnRanges
    densities: BinDensities
    columns: list[ColumnRuns]
    candidates: Candidates
    rule: FingerprintRule

    def without(self, dropped: Array) -> "_Found":
        """The same without these clusters."""
        return replace(
            self, candidates=self.candidates[~dropped], rule=self.rule.keeping(np.flatnonzero(~dropped).tolist())
        )


def index(study: Study, settings: IndexSettings, n_rows: float, budget: Budget) -> Steps[UnpublishedClusters]:
    """Find the clusters' fingerprints, in a sample if the rows are many, and then measure the clusters in all rows."""
    tuned = tuning.PRIVATE if budget.private else tuning.EXACT
    sample = yield from choose_sample(n_rows, _rows_needed(settings, tuned), budget)
    found = yield from on_some_rows(_find_rule(study, settings, n_rows / 2**sample, budget, tuned), sample)
    return (yield from _measure_clusters(study, settings, found, n_rows, budget))


def _find_rule(
    study: Study, settings: IndexSettings, n_rows: float, budget: Budget, tuned: LevelTuning
) -> Steps[_Found]:
    """The paper's three steps."""
    min_count = study.privacy.min_rows

    # 1. Bin densities.
    ranges = yield from find_feature_ranges(study, n_rows, budget, tail=tuning.TAIL_SHARE)
    densities = yield from measure_densities(study.encoding, ranges, settings.depth, budget, tuned)

    # 2. Primary clusters.
    if settings.min_density is None:
        densities = without_combs(densities, study.encoding, ranges)
    columns = find_runs(densities, settings.min_density, min_count)
    if not any(column.runs for column in columns):
        raise StudyFailed("no column has a dense bin; lower method.min_density or method.depth")
    summary = summarise(densities, columns)

    # 3. Frequent fingerprints.
    search = FingerprintSearch(summary, settings.min_cluster_size, min_count, tuned)
    candidates = yield from search.run(budget, np.random.default_rng(study.seed))
    if not len(candidates.fingerprints):
        raise StudyFailed("no fingerprint is frequent enough to be a cluster; use fewer features or another method")
    candidates = without_strays(summary, candidates)
    tolerance = automatic_tolerance(summary, candidates) if settings.tolerance is None else settings.tolerance

    runs = [column.runs for column in columns]
    rule = FingerprintRule.of(study, summary.primaries.grid, runs, candidates.fingerprints, tolerance)
    return _Found(ranges, densities, columns, candidates, rule)


def _measure_clusters(
    study: Study, settings: IndexSettings, found: _Found, n_rows: float, budget: Budget
) -> Steps[UnpublishedClusters]:
    """Spend the rest of the budget on the clusters' sizes and centres. One that proves too small becomes noise."""
    ranges = replace(found.ranges, n_rows=n_rows)
    found, groups = yield from _profiles(study, settings, found, ranges, budget)
    fingerprints = found.candidates.fingerprints
    scale = _scales(study, ranges, groups.pooled_variances)
    clusters = UnpublishedClusters.of_groups(groups, found.rule, ranges, scale, len(fingerprints))

    sizes = np.where(clusters.sizes < (settings.min_cluster_size or 0), 0, clusters.sizes)
    unclustered = clusters.unclustered + (clusters.sizes - sizes).sum()
    large_enough = fingerprints[sizes >= study.privacy.min_rows]
    clusters = replace(
        clusters,
        sizes=sizes,
        stabilities=fingerprint_stabilities(found.densities.counts, found.columns, fingerprints, large_enough),
        structured=bool(len(large_enough) > 1 or unclustered > n_rows / tuning.STRUCTURE_ONE_ROW_IN),
        unclustered=unclustered,
        notes=ranges.notes,
    )
    return with_reproducibility(study, clusters, lambda: _rehearsal(study, settings, found, groups).reproducibility)


def _profiles(
    study: Study, settings: IndexSettings, found: _Found, ranges: ColumnRanges, budget: Budget
) -> Steps[tuple[_Found, Profiles]]:
    """The groups' profiles, and what was found less any fingerprints that had to go for those to be right.

    A hidden cluster's fingerprint leaves the rule, and its rows may then match another. So it must leave before the
    others are measured. Under noise they are measured only once, and it leaves if it may well prove too small.
    """
    fewest = max(study.privacy.min_rows, settings.min_cluster_size or 0)
    if budget.private:
        doubtful = found.candidates.counts < fewest + tuning.DOUBTFUL_ERRORS * found.candidates.noise
        found = found.without(doubtful & has_close_rival(found.candidates, found.rule.tolerance))
    while True:
        grouping, _ = found.rule.grouping(study)
        groups = yield from profile(study.encoding, ranges, grouping, budget, budget.left, "measuring clusters", 0.9)
        small = groups.sizes.values[:-1, 0] < fewest
        if budget.private or small.all() or not small.any():
            return found, groups
        found = found.without(small)


def _rehearsal(study: Study, settings: IndexSettings, found: _Found, groups: Profiles) -> Rehearsal:
    """The rehearsal of the search. Like the search, it counts the rows of the sample."""
    grouping, _ = found.rule.grouping(study)
    densities = found.densities.without_faint_bins()
    stand_in = draw_stand_in(study.encoding, grouping, groups, densities.counts, np.random.default_rng(study.seed))
    share_searched = densities.n_rows / max(groups.sizes.values.sum(), densities.n_rows)
    return Rehearsal(
        densities=densities.of_columns(stand_in.columns),
        candidates=found.candidates,
        settings=settings,
        min_count=study.privacy.min_rows,
        stand_in=replace(stand_in, weights=share_searched * stand_in.weights),
        seed=study.seed,
    )


def _rows_needed(settings: IndexSettings, tuned: LevelTuning) -> float:
    """The fewest rows that a sample may have. Thresholds that the study sets are meant for counts over all rows."""
    thresholds = (settings.depth, settings.min_density, settings.min_cluster_size)
    return tuned.sample_rows if all(threshold is None for threshold in thresholds) else math.inf


def _scales(study: Study, ranges: ColumnRanges, variances: Floats) -> Floats:
    """The model's scale for each of the study's columns, which the rule itself does not use. NaN leaves one out."""
    encoding = study.encoding
    standardised = encoding.numeric[encoding.feature_of] & (study.scale == "standard")
    unscaled = np.where(np.isfinite(variances), 1.0, np.nan)
    scales = np.where(standardised, variances.clip(1e-200) ** -0.5, unscaled)
    return rounded_scales(scales, ranges.n_rows) if ranges.screened else scales
