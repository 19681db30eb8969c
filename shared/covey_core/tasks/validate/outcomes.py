"""The checks of whether outcomes still differ between the clusters as they did in the frozen model."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from covey_core.base.arrays import Floats
from covey_core.columns.encoding import FORWARD
from covey_core.columns.features import Feature
from covey_core.design.study import Study
from covey_core.disclosure.description import Column, Estimate
from covey_core.tasks.cluster.result import ModelFile

from .estimates import BEYOND_CHANCE, Figures, clearness, kept_share
from .verdict import Check, Status

# The clearest outcome has to pass if it has this `clearness`. Derived: with less, as many new rows as the model was
# made from would miss a true difference in more than 1 of 20 studies.
_SURE_TO_COME_BACK = 3.5
_BAR = 0.4  # Of the frozen differences. Arbitrary: under a half, since a first study tends to overstate them.
_MOSTLY_KEPT = 0.75  # Arbitrary: an interval that reaches this does not show that the differences have gone.


@dataclass(frozen=True)
class Outcome:
    """A described column in which the frozen clusters clearly differ."""

    name: str
    feature: Feature
    frozen: Figures
    clearness: float


def clear_outcomes(frozen: ModelFile, study: Study) -> Iterator[Outcome]:
    """The outcomes to check. The study must still describe them, and in the same way."""
    for column in frozen.description.columns if frozen.description else ():
        before = frozen.study.describe.get(column.name)
        now = study.describe.get(column.name)
        if before and now and (before.levels, before.transform) == (now.levels, now.transform):
            figures = _figures(column, now)
            outcome = Outcome(column.name, now, figures, _clearness(figures))
            if outcome.clearness > BEYOND_CHANCE:
                yield outcome


def outcome_checks(frozen: ModelFile, study: Study, new_columns: list[Column]) -> Iterator[Check]:
    """A check for each clear outcome. Any can fail the validation, and the clearest has to pass."""
    by_name = {column.name: column for column in new_columns}
    outcomes = list(clear_outcomes(frozen, study))
    if study.describe and not outcomes:
        yield Check(name="outcome", status="inapplicable")
    for outcome in outcomes:
        column = by_name.get(outcome.name)
        check = _check(outcome.name, outcome.frozen, _figures(column, outcome.feature) if column else None)
        yield check.replace(needed=outcome.clearness >= max(_SURE_TO_COME_BACK, *(one.clearness for one in outcomes)))


def _figures(column: Column, feature: Feature) -> Figures:
    """(clusters, levels) shares, or (clusters, 1) means after the feature's transform."""
    if feature.levels:
        estimates = [share for summary in column.clusters for share in summary.shares]
    else:
        estimates = [summary.mean and _transformed(summary.mean, feature) for summary in column.clusters]
    figures = Figures.of(estimates)
    shape = len(column.clusters), -1
    # Rounding can leave an interval with no width.
    least_error = 1e-6 * np.nanmax(abs(figures.values), initial=1e-90)
    return Figures(figures.values.reshape(shape), figures.errors.clip(least_error).reshape(shape))


def _transformed(mean: Estimate, feature: Feature) -> Estimate | None:
    if not feature.transform:
        return mean
    with np.errstate(all="ignore"):
        value, low, high = span = FORWARD[feature.transform]([mean.value, mean.low, mean.high])
    return Estimate(value=value, low=low, high=high) if np.isfinite(span).all() else None


def _redundancy(figures: Figures) -> float:
    """The factor on a variance that allows for shares adding up to 1."""
    n_levels: int = figures.values.shape[1]
    return n_levels / max(n_levels - 1, 1)


def _clearness(figures: Figures) -> float:
    """How far the differences between the clusters stand out from their errors."""
    weights: Floats = np.nan_to_num(figures.errors**-2)
    means = np.nansum(weights * figures.values, axis=0) / weights.sum(axis=0).clip(1e-300)
    chi_squared = np.nansum(weights * (figures.values - means) ** 2) / _redundancy(figures)
    freedom = (np.count_nonzero(weights, axis=0) - 1).clip(0).sum() / _redundancy(figures)
    return float(clearness(chi_squared, freedom))


def _check(name: str, before: Figures, now: Figures | None) -> Check:
    """Passed if enough is kept and surely some, and failed if too little is kept and surely not most."""
    kept = now and kept_share(before, now, 1 / (before.errors**2 + now.errors**2), _redundancy(before))
    status: Status = "unclear"
    if kept and kept.value >= _BAR and kept.low > 0:
        status = "passed"
    elif kept and kept.value < _BAR and kept.high < _MOSTLY_KEPT:
        status = "failed"
    return Check(name="outcome", status=status, estimate=kept, bar=_BAR, subject=name)
