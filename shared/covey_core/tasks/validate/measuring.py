"""The rounds that measure what a validation's checks need of the new rows."""

import math
from dataclasses import dataclass

import numpy as np

from covey_core.columns.encoding import FeatureEncoding
from covey_core.design.study import Study
from covey_core.disclosure.columns import RawLevels
from covey_core.disclosure.counts import RawCounts
from covey_core.disclosure.means import Profiles
from covey_core.disclosure.overview import RawClusterShares
from covey_core.disclosure.presence import ClusterSizes
from covey_core.disclosure.ranges import ColumnRanges
from covey_core.disclosure.raw import RawTree
from covey_core.disclosure.shifts import RawAgreement, RawDeviations, RawMeans, RawShare
from covey_core.fitting.budget import Budget
from covey_core.fitting.means import clipped_sums, distances_from
from covey_core.fitting.profiles import profile
from covey_core.fitting.steps import Round, Steps
from covey_core.fitting.together import together
from covey_core.kernels.cpu.offsets import UNIT
from covey_core.queries.groupings import AllRows, Grouping
from covey_core.queries.query import Query
from covey_core.queries.statistics import Count, Recorded, Statistic, Total
from covey_core.tasks.cluster.measuring.labelled import LabelledRows, at_once
from covey_core.tasks.cluster.measuring.levels import measure_levels
from covey_core.tasks.cluster.result import ModelFile

from .estimates import Figures
from .halves import by_both_halves
from .outcomes import Outcome, clear_outcomes
from .reference import Reference, lacks_deviations

STAGE = "checking the clusters"
PROGRESS = 0.4
FAR = 1.5  # Times a cluster's median distance in the frozen model. Arbitrary: half the rows so far out is a poor fit.


@dataclass(frozen=True)
class _Allowance:
    """What a measurement may take of the budget."""

    most: float
    enough: float  # It takes less if that keeps the noise in its figure to this.


# Fitted: on benchmarks/study_validation.py, whose smallest study needs all of each. The description gets what is left.
_MEANS = _Allowance(most=0.2, enough=0.04)
_OUTCOMES = _Allowance(most=0.27, enough=0.06)
_AGREEMENT = _Allowance(most=0.15, enough=0.01)
_AGREEMENT_WITHOUT_OUTCOME = _Allowance(most=0.4, enough=0.01)
_RECORDED = _Allowance(most=0.06, enough=0.015)
_SIZES = _Allowance(most=0.1, enough=0.004)
_DISTANCES = _Allowance(most=0.02, enough=0.03)
_LEAST_SHARE = 0.002  # Arbitrary: a smaller saving would do nothing for the description.

# Offsets are clipped to the hypotenuse of so many typical lengths and so many standard deviations, which are room for a
# shift. Arbitrary: the noise grows with both, and less would understate shifts and pull skewed columns' means.
_TYPICAL_LENGTHS = 1.2
_ROOM_FOR_SHIFTS = 2.0


@dataclass(frozen=True)
class NewRows:
    """The new rows as the frozen model labels them, and what is needed to ask about them."""

    frozen: ModelFile
    study: Study
    n_rows: float
    budget: Budget
    grouping: Grouping
    cluster_of_group: list[int]  # Any further group is noise.

    @property
    def group_of_cluster(self) -> list[int]:
        groups: list[int] = np.argsort(self.cluster_of_group).tolist()
        return groups

    def share(self, allowance: _Allowance, gain: float) -> float:
        """The budget for a figure whose noise is `gain` times that of a count at its cost, over the number of rows."""
        needed = self.budget.share_for(allowance.enough * self.n_rows / gain)
        return min(max(needed, _LEAST_SHARE), allowance.most)

    def query(self, grouping: Grouping, statistic: Statistic, allowance: _Allowance, gain: float) -> Query:
        return Query(grouping=grouping, statistic=statistic, cost=self.budget.spend(self.share(allowance, gain)))

    def profile(self, ranges: ColumnRanges, grouping: Grouping) -> Steps[Profiles]:
        """The groups' profiles at the exact level."""
        return profile(self.study.encoding, ranges, grouping, self.budget, 0, STAGE, PROGRESS)


def needs_ranges(frozen: ModelFile, study: Study) -> bool:
    """Whether `measure` needs the new rows' ranges. Otherwise the frozen model says enough about where to look."""
    return not study.private or lacks_deviations(frozen)


def measure(rows: NewRows, ranges: ColumnRanges | None) -> Steps[dict[str, RawTree]]:
    """The raw figures of a `Measurements`."""
    study = rows.study
    deviations = None
    if ranges and lacks_deviations(rows.frozen):
        deviations = RawDeviations(ranges, (yield from rows.profile(ranges, AllRows())) if ranges.screened else None)
    reference = Reference(rows.frozen, deviations.publish(study, []) if deviations else None)
    first_round = [_counts(rows), _far(reference, rows), _agreement(reference, rows)]
    (sizes, recorded), far, agreement = yield from together(first_round)
    by_cluster = ClusterSizes(sizes.values[rows.group_of_cluster, 0], sizes.noise)

    measuring_means: Steps[Profiles | None] = at_once(None)
    if ranges and not study.private:
        measuring_means = rows.profile(ranges, rows.grouping)
    elif len(reference.used):
        measuring_means = _noisy_means(reference, rows, sizes, recorded)
    means, outcomes = yield from together([measuring_means, _outcomes(rows, by_cluster)])
    return {
        "shares": RawClusterShares(by_cluster.rows, sizes.values.sum() - by_cluster.rows.sum(), sizes.noise),
        "sizes": RawCounts(by_cluster.rows, sizes.noise),
        "deviations": deviations,
        "recorded": recorded,
        "far": far,
        "means": RawMeans(means, rows.group_of_cluster) if means else None,
        "agreement": agreement,
        "outcomes": outcomes,
    }


def _counts(rows: NewRows) -> Steps[tuple[Total, list[RawShare]]]:
    """The groups' sizes, and how often each feature is recorded."""
    columns = rows.study.encoding.in_table
    queries = [
        rows.query(rows.grouping, Count(), _SIZES, 1),
        rows.query(AllRows(), Recorded(columns=columns), _RECORDED, math.sqrt(len(columns)) / 2),
    ]
    sizes, balances = yield Round(STAGE, PROGRESS, queries)
    n_rows = sizes.values.sum()
    noise = max(sizes.noise * math.sqrt(len(sizes.values)), balances.noise) / math.sqrt(2)
    return sizes, [RawShare((n_rows + balance) / 2, (n_rows - balance) / 2, noise) for balance in balances.values[0]]


def _far(reference: Reference, rows: NewRows) -> Steps[RawShare | None]:
    """How many rows lie far from their centre, in the clusters for which the frozen model says what is far."""
    limits = FAR * reference.distances[rows.cluster_of_group]
    judged = np.flatnonzero(limits > 0)
    if not len(judged):
        return None
    limits = limits[judged].clip(1e-12, 1e15)
    space, centers = rows.frozen.geometry
    counts = reference.counts_in_model[~np.isnan(reference.model_scale)]
    space = space.replace(low=np.where(counts, space.low, space.fill), high=np.where(counts, space.high, space.fill))
    # Half an octave more at the top leaves a whole bin beyond the longest limit.
    distances = distances_from(space, centers[rows.cluster_of_group], limits.min(), limits.max() * 2**0.5, pooled=False)
    gain = math.sqrt(len(judged) * distances.n_bins)
    (total,) = yield Round(STAGE, PROGRESS, [rows.query(rows.grouping, distances, _DISTANCES, gain)])
    counts = total.values[judged]
    beyond = np.append(0, distances.upper_edges[:-1]) >= limits[:, None]
    noise = total.noise * math.sqrt(max(beyond.sum(), (~beyond).sum()))
    return RawShare(counts[beyond].sum(), counts[~beyond].sum(), noise)


def _agreement(reference: Reference, rows: NewRows) -> Steps[RawAgreement | None]:
    """The rows by the cluster that each half of the features points to."""
    pairs = by_both_halves(reference)
    if not pairs:
        return None
    allowance = _AGREEMENT if leading_outcome(rows.frozen, rows.study) else _AGREEMENT_WITHOUT_OUTCOME
    side = math.isqrt(pairs.n_groups)
    (total,) = yield Round(STAGE, PROGRESS, [rows.query(pairs, Count(), allowance, side / math.sqrt(side - 1))])
    return RawAgreement(total.values.reshape(side, side), total.noise)


def leading_outcome(frozen: ModelFile, study: Study) -> Outcome | None:
    """The clearest outcome with levels, if there is noise. A description would leave it too noisy for its check."""
    with_levels = [outcome for outcome in clear_outcomes(frozen, study) if outcome.feature.levels and study.private]
    return max(with_levels, key=lambda outcome: outcome.clearness, default=None)


def _outcomes(rows: NewRows, sizes: ClusterSizes) -> Steps[list[RawLevels]]:
    """The leading outcome, if there is one."""
    outcome = leading_outcome(rows.frozen, rows.study)
    if not outcome:
        return []
    shares = outcome.frozen.values
    spread = math.sqrt(np.nansum((shares - np.nansum(shares, axis=0) / np.isfinite(shares).sum(axis=0).clip(1)) ** 2))
    budget = rows.budget.portion(rows.share(_OUTCOMES, len(shares) / spread))
    labelled = LabelledRows(rows.grouping, np.array(rows.group_of_cluster), sizes, rows.study.privacy, budget)
    encoding = FeatureEncoding({outcome.name: outcome.feature}, list(rows.study.all_features).index(outcome.name))
    return (yield from measure_levels(encoding, labelled))


def _noisy_means(reference: Reference, rows: NewRows, sizes: Total, recorded: list[RawShare]) -> Steps[Profiles]:
    """The clusters' means, from offsets that are clipped as a whole, which has far less noise than column by column."""
    columns = reference.used
    n_groups = rows.grouping.n_groups
    clusters = (rows.cluster_of_group + rows.cluster_of_group[-1:])[:n_groups]  # Noise shares the last anchor.
    anchors = np.nan_to_num(reference.points)[clusters]
    overall = np.nan_to_num(Figures.of([share.publish(rows.study, []) for share in recorded]).values)
    present = (overall[reference.encoding.feature_of] * reference.recorded_pattern).clip(max=1)[clusters]
    typical = math.sqrt((reference.within[clusters] * present).mean(axis=0)[columns].sum())
    radius = math.hypot(_TYPICAL_LENGTHS * typical, _ROOM_FOR_SHIFTS)
    sums = clipped_sums(reference.space(columns), anchors[:, columns], radius)
    sums = sums.replace(count_unit=1)  # The sizes are known already.
    (total,) = yield Round(STAGE, PROGRESS, [rows.query(rows.grouping, sums, _MEANS, radius * n_groups)])

    observed = sizes.values * present
    offsets = np.full(observed.shape, np.nan)
    offsets[:, columns] = total.values[:, 1:] * radius / UNIT
    offsets /= observed.clip(1)
    errors = np.hypot(total.noise * radius / UNIT / observed.clip(1), offsets * sizes.noise / sizes.values.clip(1))
    means = reference.origin + (anchors + offsets) / reference.scale
    never = np.zeros(observed.shape, bool)
    return Profiles(sizes, observed, means, errors / reference.scale, np.full(means.shape, np.nan), never, never, never)
