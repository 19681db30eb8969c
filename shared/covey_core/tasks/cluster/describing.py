"""Describe a published model's clusters: a Table 1, outcomes, each site's share and a map. All of it is paid for."""

import math
from dataclasses import dataclass, replace

import numpy as np

from covey_core.base.arrays import Array, Floats
from covey_core.columns.encoding import FeatureEncoding
from covey_core.design.privacy import Privacy
from covey_core.disclosure import summaries
from covey_core.disclosure.description import Column, Description, Estimate, Map
from covey_core.disclosure.digits import power_of_ten_below, round_to, significant, step_below
from covey_core.disclosure.dominance import is_screened
from covey_core.disclosure.figures import SURE_DIGITS, round_values
from covey_core.fitting.budget import Budget
from covey_core.fitting.means import distances_from
from covey_core.fitting.profiles import level_depth, level_grid, profile
from covey_core.fitting.ranges import ColumnRanges, find_ranges
from covey_core.fitting.steps import Round, Steps
from covey_core.queries.grid import Grid
from covey_core.queries.groupings import Grouping
from covey_core.queries.query import Query
from covey_core.queries.statistics import Count, Densities, Histograms, SiteCounts, Total

from .result import ModelFile

STAGE = "describing clusters"
MAX_CLUSTERS = 100
_NOISY_CELLS, _EXACT_CELLS = 40_000, 1 << 21  # For one set of columns.
_OUTCOMES_SHARE = 0.6


@dataclass(frozen=True)
class _Clusters:
    """The rows as the published model labels them, so that every figure is about the labels that sites write."""

    grouping: Grouping
    cluster_of_group: Array
    privacy: Privacy
    budget: Budget
    n_rows: float

    @property
    def min_count(self) -> int:
        return self.privacy.min_rows

    @property
    def count(self) -> int:
        return int(self.cluster_of_group.max()) + 1

    def of(self, total: Total) -> Floats:
        """Per cluster. Any further group is noise."""
        return total.values[np.argsort(self.cluster_of_group)]

    def query(self, statistic: Count | Histograms | Densities, share: float) -> Query:
        return Query(grouping=self.grouping, statistic=statistic, cost=self.budget.spend(share))


def describe(model: ModelFile, ranges: ColumnRanges, budget: Budget) -> Steps[ModelFile]:
    study, notes = model.study, list(model.notes)
    if len(model.clusters) > MAX_CLUSTERS:
        return model.replace(notes=[*notes, f"More than {MAX_CLUSTERS} clusters are not described."])
    grouping, cluster_of_group = model.rule.grouping(study)
    clusters = _Clusters(grouping, np.array(cluster_of_group), study.privacy, budget, ranges.n_rows)
    outcomes, remarks = (
        (yield from _outcomes(FeatureEncoding(study, described=True), clusters)) if study.describe else ([], [])
    )

    whole, by_site = budget.left, study.report.site_shares
    counts = clusters.query(
        SiteCounts(n_sites=len(model.sites)) if by_site else Count(), whole * (0.2 if by_site else 0.05)
    )
    (space, centers), order = model.geometry, np.array(cluster_of_group)
    spread = math.hypot(*np.nan_to_num(ranges.high - ranges.low)[space.columns] * space.scale) or 1.0
    spread = min(max(spread, 1e-12), 1e15)
    distances = distances_from(space, centers[order], spread / (64 if budget.private else 4096), spread, pooled=False)
    fit = Query(grouping=grouping, statistic=distances, cost=budget.spend(0.08 * whole))
    sizes, spreads = yield Round(STAGE, 0.99, [counts, fit])
    edges = np.append(0, distances.upper_edges)
    medians = [_median_distance(row, edges, spreads.noise, clusters) for row in clusters.of(spreads)]

    features, _ = yield from _columns(FeatureEncoding(study), ranges, clusters, 0.75 * budget.left)
    typical = float(np.median([median for median in medians if median] or [spread / 6]))
    description = Description(
        shares=_cluster_shares(sizes, clusters),
        distances=medians,
        columns=features + outcomes,
        map=(yield from _map(model, typical, clusters)) if space.n_dims > 1 else None,
        site_shares=_site_shares(sizes, model.sites, clusters) if by_site else {},
    )
    if (ranges.usable.any() and not features) or (study.describe and not outcomes):
        notes.append("Some columns are not described: they are too many for so many clusters, or have no values.")
    return model.replace(description=description, notes=notes + remarks)


def _median_distance(counts: Floats, edges: Floats, noise: float, clusters: _Clusters) -> float | None:
    median = summaries.quantile_of(counts, edges, 0.5, noise, clusters.min_count)
    if median and is_screened(clusters.privacy):
        return float(round_to(median, step_below(summaries.quantile_error(counts, edges, 0.5))))
    return median and significant(median, 3)


def _cluster_shares(sizes: Total, clusters: _Clusters) -> list[Estimate | None]:
    rows, noise = clusters.of(sizes).sum(axis=1), sizes.noise * math.sqrt(sizes.values.shape[1])
    unclustered = sizes.values.sum() - rows.sum()
    counts = np.append(rows, unclustered) if unclustered >= max(clusters.min_count, 2 * noise) else rows
    return summaries.shares_of(counts, 0, noise, clusters.min_count)[: clusters.count]


def _site_shares(sizes: Total, sites: list[str], clusters: _Clusters) -> dict[str, list[float | None]]:
    shares = [summaries.shares_of(row, 0, sizes.noise, clusters.min_count) for row in clusters.of(sizes)]
    return {site: [one and one.value for one in row] for site, *row in zip(sites, *shares, strict=True)}


def _outcomes(encoding: FeatureEncoding, clusters: _Clusters) -> Steps[tuple[list[Column], list[str]]]:
    """The described columns, and any notes about them."""
    budget = clusters.budget
    share = _OUTCOMES_SHARE * budget.left
    portion = budget.portion(share / 4)
    ranges = yield from find_ranges(encoding, clusters.n_rows, clusters.privacy, portion, refine_declared=False)
    budget.take_back(portion)
    share -= share / 4 * (1 - portion.left)
    numeric = ranges.usable & encoding.numeric
    means_share = share / 2 * numeric.sum() / max(1, ranges.usable.sum())
    columns, varied = yield from _columns(encoding, ranges, clusters, share - means_share)
    if not (numeric.any() and columns):
        return columns, ranges.notes
    room = ranges.high - ranges.low  # Under noise the bulk misses the tails, and clipping them would bias a mean.
    low, high = np.maximum(ranges.low - room / 2, ranges.floor), np.minimum(ranges.high + room / 2, ranges.ceiling)
    only_numbers = replace(ranges, usable=numeric, low=low, high=high)
    measured = yield from profile(encoding, only_numbers, clusters.grouping, budget, means_share, STAGE, 0.99)
    halves = summaries.Z * np.sqrt(measured.errors**2 + measured.variances / measured.observed.clip(1))
    means = np.where(measured.observed < max(clusters.min_count, 10 * measured.sizes.noise), np.nan, measured.means)
    notes = list(ranges.notes)
    for position, column in enumerate(columns):
        if numeric[feature := encoding.names.index(column.name)]:
            rows = np.argsort(clusters.cluster_of_group), encoding.starts[feature]
            spans = encoding.value_in_data_units(feature, means[rows][:, None] + halves[rows][:, None] * [0, -1, 1])
            # Where nearly all rows share a value, an exact mean counts the others, and estimated bounds clip them.
            if not (budget.private and encoding.features[feature].range) and not varied[feature].all():
                spans[~varied[feature]] = np.nan
                notes.append(f"{column.name!r} hardly varies within a cluster, so a mean is hidden; give it levels.")
            if (dominated := (measured.dominated | measured.flat)[rows] & ~np.isnan(spans[:, 0])).any():
                spans[dominated] = np.nan
                notes.append(f"A few rows would dominate a cluster's mean of {column.name!r}, so it is hidden.")
            estimates = [_estimate(span, ranges.screened) for span in spans]
            with_means = [one.replace(mean=mean) for one, mean in zip(column.clusters, estimates, strict=True)]
            columns[position] = column.replace(clusters=with_means)
    return columns, notes


def _estimate(span: Floats, screened: bool) -> Estimate | None:
    """A mean and its interval. A screened mean is rounded already, and its interval gets as few digits."""
    value, low, high = span
    if math.isnan(value):
        return None
    if screened and (step := float(power_of_ten_below((value - low) / summaries.Z))):
        return summaries.estimate_of(value, low, high, step)
    return Estimate(value=significant(value), low=significant(low), high=significant(high))


def _columns(
    encoding: FeatureEncoding, ranges: ColumnRanges, clusters: _Clusters, share: float
) -> Steps[tuple[list[Column], dict[int, Array]]]:
    """Every usable column's distribution per cluster, and whether it varies there; none if they are too many."""
    budget, n_columns, n_groups = clusters.budget, int(ranges.usable.sum()), clusters.grouping.n_groups
    numeric, categorical = np.flatnonzero(encoding.numeric & ranges.usable), np.flatnonzero(~encoding.numeric)
    room = (_NOISY_CELLS if budget.private else _EXACT_CELLS) / n_groups
    room -= len(categorical) * (2 ** level_depth(encoding) + 1)
    if not n_columns or room < 9 * len(numeric):
        return [], {}
    # As many bins as keep the error of a quartile's rank near 3%.
    clear_bins = (0.06 * clusters.n_rows / clusters.count / max(budget.noise(share, n_columns), 1e-9)) ** 2
    finest = 1024 if n_groups * len(numeric) <= 64 else 256
    n_bins = min(max(clear_bins, 16), 64 if budget.private else finest, room / max(1, len(numeric)) - 1)
    grids = [level_grid(encoding.in_table[categorical], level_depth(encoding))] if len(categorical) else []
    if len(numeric):
        grids.append(
            Grid.covering(
                encoding.in_table[numeric], ranges.low[numeric], ranges.high[numeric], int(math.log2(max(n_bins, 8)))
            )
        )
    totals = yield Round(
        STAGE, 0.99, [clusters.query(Histograms(grid=g), share * len(g.columns) / n_columns) for g in grids]
    )

    columns, varied = dict[int, Column](), dict[int, Array]()
    for grid, total in zip(grids, totals, strict=True):
        histograms = clusters.of(total).reshape(clusters.count, len(grid.columns), -1).swapaxes(0, 1)
        for feature, counts, edges in zip(grid.columns - encoding.in_table[0], histograms, grid.edges, strict=True):
            columns[feature] = _column(encoding, feature, counts, edges, total.noise, clusters.privacy)
            others = counts[:, :-1].sum(axis=1) - counts[:, :-1].max(axis=1)
            varied[feature] = others >= max(clusters.min_count, 3 * total.noise * math.sqrt(grid.n_bins))
    return [columns[feature] for feature in sorted(columns)], varied


def _column(
    encoding: FeatureEncoding, feature: int, counts: Floats, edges: Floats, noise: float, privacy: Privacy
) -> Column:
    min_count = privacy.min_rows
    name, (bins, missing) = encoding.names[feature], (counts[:, :-1], counts[:, -1])
    missing = missing * (missing.sum() > 3 * noise * math.sqrt(len(missing)))  # Noise alone is no sign of gaps.
    if n_levels := encoding.n_levels[feature]:
        by_level = zip(bins[:, :n_levels], missing, strict=True)
        return Column(name=name, clusters=[summaries.level_summary(*pair, noise, min_count) for pair in by_level])
    in_units = [_quartiles(encoding, feature, row, edges, noise, privacy) for row in bins]
    shown, shown_edges = summaries.shown_histograms(bins, edges, noise, min_count)
    return Column(
        name=name,
        edges=encoding.value_in_data_units(feature, shown_edges).tolist(),
        clusters=[
            summaries.number_summary(*one, noise, min_count) for one in zip(bins, missing, in_units, shown, strict=True)
        ],
    )


def _quartiles(
    encoding: FeatureEncoding, feature: int, counts: Floats, edges: Floats, noise: float, privacy: Privacy
) -> Floats:
    """One cluster's quartiles, rounded in the data's units; NaN is hidden."""
    levels = 0.25, 0.5, 0.75
    found = [summaries.quantile_of(counts, edges, level, noise, privacy.min_rows) for level in levels]
    quartiles = np.array(found, np.float64)
    if not is_screened(privacy):
        return np.array([significant(value) for value in encoding.value_in_data_units(feature, quartiles)])
    errors = np.array([summaries.quantile_error(counts, edges, level) for level in levels])
    if not encoding.features[feature].transform:  # Whole numbers stay whole, and give up digits only to a wide error.
        errors = np.where(quartiles == quartiles.round(), power_of_ten_below(errors), errors)
    # Two quartiles with different steps could otherwise change places.
    rounded = np.where(
        np.isnan(quartiles), np.nan, np.fmax.accumulate(round_values(encoding, feature, quartiles, errors))
    )
    return np.array([significant(value, SURE_DIGITS) for value in encoding.value_in_data_units(feature, rounded)])


def _plane(centers: Floats) -> Floats:
    """The two directions in which the centres differ most; where they span fewer, the first other columns."""
    _, sizes, directions = np.linalg.svd(centers - centers.mean(axis=0), full_matrices=False)
    axes: list[Floats] = []
    for candidate in [*directions[sizes > 1e-3 * sizes[0]][:2], *np.eye(3, centers.shape[1])]:
        rest = candidate - sum(axis * (axis @ candidate) for axis in axes)
        if len(axes) < 2 and (length := np.linalg.norm(rest)) > 0.5:
            axes.append(rest / length * np.sign(rest[abs(rest).argmax()]))
    return np.round(axes, 4)  # Fewer digits than a linear algebra library could change in a replay.


def _map(model: ModelFile, typical: float, clusters: _Clusters) -> Steps[Map]:
    (space, centers), budget = model.geometry, clusters.budget
    axes = _plane(centers)
    positions = np.einsum("cd,ad->ca", centers, axes)
    side = max(np.ptp(positions, axis=0).max() + 6 * typical / space.n_dims**0.35, 1e-12)
    most = math.sqrt((_NOISY_CELLS / 8 if budget.private else _EXACT_CELLS / 8) / clusters.grouping.n_groups)
    n_bins = int(
        min(max(math.sqrt(clusters.n_rows / (2 * budget.noise(budget.left) + clusters.min_count / 2)), 6), most, 48)
    )
    origin = ((positions.min(axis=0) + positions.max(axis=0)) / side - 1) * n_bins / 2
    densities = Densities(space=space, directions=axes * n_bins / side, origin=origin, n_bins=n_bins)
    (total,) = yield Round(STAGE, 0.99, [clusters.query(densities, budget.left)])
    counts = summaries.dense_counts(clusters.of(total), total.noise, clusters.min_count).reshape(-1, n_bins, n_bins)
    loadings = np.zeros((2, len(model.scale)))
    loadings[:, [scale is not None for scale in model.scale]] = axes
    return Map(
        n_bins=n_bins,
        axes=loadings.tolist(),
        centers=(positions * n_bins / side - origin).round(2).tolist(),
        cells=np.column_stack([*counts.nonzero(), counts[counts > 0]]).tolist(),
    )
