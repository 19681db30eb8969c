"""The checks of a validation. Each sets published figures of the new rows against the frozen model's."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from covey_core.base.arrays import Floats
from covey_core.disclosure.counts import PublishedCount
from covey_core.disclosure.description import Column, Estimate
from covey_core.disclosure.shifts import GroupMeans

from .estimates import Figures, around, kept_share
from .halves import needs_no_relation, shows_related_features
from .reference import Reference
from .verdict import Check, CheckName, Status, at_least, at_most

# The interval of κ must lie above 0 by this part of its margin. Derived: unrelated features then pass once in 1,000.
_STRUCTURE_BAR = 0.6
# And above this, if the profiles have faded. Arbitrary: among very many rows, a trace of a relation would do otherwise.
_TRACE = 0.05
# An interval of κ that reaches this does not fail. Fitted: on the studies of benchmarks/study_validation.py with other
# k and fewer features, where held-out rows had more whenever the frozen centres showed related features.
_STRUCTURE_GONE = 0.15
# Profiles have faded if less than this share is surely kept. Arbitrary: a model fits its own rows a little better.
_SAME_PROFILES = 0.97
_PROFILES_BAR = 0.5  # Arbitrary: half of the differences between the clusters.
# In standard deviations. Fitted: on benchmarks/study_validation.py, between other kinds of ICU and other units.
_SHIFTS_BAR = 1.0
# Of the frozen share of rows with a value. Arbitrary: hospitals differ twofold in how often they order a test.
_COMPLETENESS_BAR = 0.25
_FIT_BAR = 0.5  # Derived: at most half of the frozen rows lay beyond their median distance, let alone far beyond.
_COVERAGE_BAR = 0.2  # Arbitrary: so many more of the rows may be in no cluster.
_PRESENCE_BAR = 0.05  # Of a cluster's frozen share. Arbitrary: with less, the other checks say nothing of that cluster.

# A feature or a cluster that has less than this share of the frozen rows can fail a check, but need not pass it.
# Arbitrary: it has little say in the clusters, and its few rows would leave most validations undecided.
_COMMON_FEATURE = 0.3
_COMMON_CLUSTER = 0.1
_ASSUMED_RECORDED = 0.1  # For a model that does not say. Arbitrary: few studies would use a sparser feature.
# A frozen coordinate with this error, in standard deviations, counts half. Arbitrary: without it the noise in one
# small cluster's centre would leave the checks of all the others undecided.
_DOUBTFUL = 0.4
# Columns within a cluster go together, so their errors add up to more than if they did not.
# Fitted: the factor on the variance, on benchmarks/study_validation.py.
_DESIGN_EFFECT = 1.2


@dataclass(frozen=True)
class Measurements:
    """What was published of the new rows for the checks."""

    shares: list[Estimate | None]  # Per cluster.
    sizes: list[PublishedCount]
    deviations: Floats | None
    recorded: list[Estimate | None]  # Per feature, the share of the rows with a value.
    far: Estimate | None  # The share of the clusters' rows that lie far from their centre.
    means: GroupMeans | None
    agreement: Estimate | None  # Between the two halves of the features.
    outcomes: list[Column]  # Those that were measured for their checks, and not by the description.


def feature_checks(reference: Reference, new: Measurements) -> list[Check]:
    """All checks but the outcomes'. Those that do not apply to this kind of model are left out."""
    checks = []
    if len(reference.sizes) > 1:
        profiles = _profiles(reference, new)
        checks += [_structure(reference, new, profiles), profiles]
    checks.append(_worst("shifts", list(shifts(reference, new)), higher_is_worse=True))
    checks.append(_worst("completeness", list(completeness(reference, new))))
    if (reference.distances > 0).any():
        checks.append(
            Check(name="fit", status=at_most(new.far, _FIT_BAR), estimate=new.far, bar=_FIT_BAR, needed=False)
        )
    grouping, cluster_of_group = reference.model.rule.grouping(reference.model.study)
    if grouping.n_groups > len(cluster_of_group):
        checks.append(_coverage(reference, new))
    if len(reference.sizes) > 1:
        checks.append(_worst("presence", list(_presence(reference, new))))
    return checks


def _profiles(reference: Reference, new: Measurements) -> Check:
    """The share of the differences between the frozen centres that the new rows' means show."""
    kept = None
    if new.means:
        inflation = _DESIGN_EFFECT * reference.redundancy
        now = reference.standardised(new.means)
        # A private model's centres are drawn toward the mean by about as much as their noise spreads them.
        shrunk = reference.model.study.private
        kept = kept_share(reference.frozen, now, _weights(reference, new.means), inflation, shrunk=shrunk)
    return Check(name="profiles", status=at_least(kept, _PROFILES_BAR), estimate=kept, bar=_PROFILES_BAR)


def _structure(reference: Reference, new: Measurements, profiles: Check) -> Check:
    """How well two halves of the features agree on a row's cluster, beyond chance."""
    if needs_no_relation(reference):
        return Check(name="structure", status="inapplicable")
    kappa = new.agreement
    if not kappa:
        return Check(name="structure", status="unclear")
    faded = at_least(profiles.estimate, _SAME_PROFILES) == "failed"
    bar = max(_STRUCTURE_BAR * (kappa.value - kappa.low), _TRACE if faded else 0)
    weaker = profiles.estimate is not None and profiles.estimate.value < 1
    # Without a sign that the frozen rows had more, the clusters may always have been cuts through unrelated features.
    was_related = faded or (weaker and kappa.low <= 0 and shows_related_features(reference))
    status: Status = "unclear"
    if kappa.low >= bar:
        status = "passed"
    elif kappa.high < _STRUCTURE_GONE and was_related:
        status = "failed"
    return Check(name="structure", status=status, estimate=kappa, bar=bar)


def shifts(reference: Reference, new: Measurements) -> Iterator[Check]:
    """Per feature, how far the new rows' means lie from the frozen centres: the root mean square over the clusters."""
    if not new.means:
        return
    now = reference.standardised(new.means)
    gaps = (now.values - reference.frozen.values) / reference.yardsticks
    variances = (now.errors**2 + reference.frozen.errors**2) / reference.yardsticks**2
    weights = np.where(np.isnan(gaps), 0, _weights(reference, new.means))
    weights /= weights.sum(axis=0).clip(1e-9)
    squares = reference.per_feature(np.nansum(weights * (gaps**2 - variances), axis=0))
    # The error along the shift, whichever of a feature's levels it is in.
    by_column = np.nansum(weights**2 * variances, axis=0) * reference.redundancy
    errors = np.sqrt(np.maximum.reduceat(by_column, reference.encoding.starts))
    for feature, name, needed in _used_features(reference):
        if feature not in reference.encoding.feature_of[reference.used]:  # A constant has no deviation to shift by.
            continue
        estimate = _above_zero(math.sqrt(max(squares[feature], 0)), errors[feature]) if errors[feature] else None
        status = at_most(estimate, _SHIFTS_BAR)
        yield Check(name="shifts", status=status, estimate=estimate, bar=_SHIFTS_BAR, subject=name, needed=needed)


def completeness(reference: Reference, new: Measurements) -> Iterator[Check]:
    """Per feature, the share of the new rows that have a value, against a part of the frozen share."""
    now = Figures.of(new.recorded)
    before = np.nan_to_num(reference.recorded_overall, nan=_ASSUMED_RECORDED)
    errors = np.hypot(now.errors, _COMPLETENESS_BAR * reference.recorded_errors)
    for feature, name, needed in _used_features(reference):
        estimate = _share(now.values[feature], errors[feature])
        bar = _COMPLETENESS_BAR * before[feature]
        status = at_least(estimate, bar)
        yield Check(name="completeness", status=status, estimate=estimate, bar=bar, subject=name, needed=needed)


def _coverage(reference: Reference, new: Measurements) -> Check:
    """The share of the new rows that are in no cluster."""
    shares = Figures.of(new.shares)
    estimate = None
    if not np.isnan(shares.values).all():
        estimate = _share(1 - np.nansum(shares.values), math.sqrt(np.nansum(shares.errors**2)))
    bar = min(1 - reference.shares.sum() + _COVERAGE_BAR, 1)
    return Check(name="coverage", status=at_most(estimate, bar), estimate=estimate, bar=bar, needed=False)


def _presence(reference: Reference, new: Measurements) -> Iterator[Check]:
    """Per cluster, its share of the new rows. Sites that have no such patients cannot tell whether it replicates."""
    for number, (before, now) in enumerate(zip(reference.shares, new.shares, strict=True)):
        bar = _PRESENCE_BAR * before
        yield Check(
            name="presence",
            status="passed" if at_least(now, bar) == "passed" else "unclear",
            estimate=now,
            bar=bar,
            subject=f"cluster {number}",
            needed=bool(before >= _COMMON_CLUSTER and at_least(now, before / 2) == "failed"),
        )


def _weights(reference: Reference, new: GroupMeans) -> Floats:
    """(clusters, study columns): the new rows that have a value, discounted where the frozen centre is doubtful."""
    weights: Floats = new.observed.clip(0) / (1 + (np.nan_to_num(reference.frozen.errors) / _DOUBTFUL) ** 4)
    return weights


def _used_features(reference: Reference) -> Iterator[tuple[int, str, bool]]:
    """Each feature that the model uses, its name, and whether it is common enough to have to pass."""
    for feature in np.unique(reference.encoding.feature_of[reference.counts_in_model]):
        sparse = reference.recorded_overall[feature] < _COMMON_FEATURE
        yield feature, reference.encoding.names[feature], not sparse


def _above_zero(value: float, error: float) -> Estimate:
    estimate = around(value, error)
    return estimate.replace(low=max(estimate.low, 0))


def _share(value: float, error: float) -> Estimate | None:
    if math.isnan(value):
        return None
    estimate = _above_zero(max(value, 0), error)
    return estimate.replace(high=min(estimate.high, 1))


def _worst(name: CheckName, parts: Sequence[Check], *, higher_is_worse: bool = False) -> Check:
    """The part that decides a check: one that failed, or else one that holds it up, or else the nearest to its bar."""

    def badness(part: Check) -> tuple[bool, bool, float]:
        ratio = part.estimate.value / part.bar if part.estimate and part.bar else 1
        return part.status == "failed", part.status == "unclear", ratio if higher_is_worse else -ratio

    judged = [part for part in parts if part.needed or part.status != "unclear"]
    return max(judged, key=badness, default=Check(name=name, status="unclear")).replace(needed=True)
