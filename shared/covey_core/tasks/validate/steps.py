"""Try a frozen model on other rows: the clusters' shares, how well the rows fit them, and how they have drifted."""

from collections.abc import Sequence

import numpy as np

from covey_core.base.errors import StudyFailed
from covey_core.columns.encoding import FeatureEncoding
from covey_core.design.study import Study
from covey_core.disclosure.publication import safe_centers
from covey_core.disclosure.summaries import Z
from covey_core.fitting.budget import Budget
from covey_core.fitting.profiles import profile
from covey_core.fitting.ranges import find_feature_ranges
from covey_core.fitting.steps import Steps
from covey_core.fitting.sufficiency import count_rows
from covey_core.privacy.accounting import NoisePlan
from covey_core.tasks.cluster.describing import MAX_CLUSTERS, describe
from covey_core.tasks.cluster.result import ModelFile, listed

from .result import Comparison
from .settings import Validation

_SHIFTS_SHARE = 0.35
_LARGE_POPULATION_SHIFT = 0.25  # The usual bar for this index.
_LARGE_SHIFT = 0.3  # Of a row's typical distance from its centre.
_POOR_FIT = 1.25


def validate(
    study: Study, method: Validation, sites: Sequence[str], plan: NoisePlan, budget: Budget
) -> Steps[ModelFile]:
    frozen, encoding = ModelFile.model_validate(method.model), FeatureEncoding(study)
    if len(frozen.clusters) > MAX_CLUSTERS:
        raise StudyFailed(f"a model with more than {MAX_CLUSTERS} clusters cannot be validated")
    n_rows, notes = yield from count_rows(study, budget)
    ranges = yield from find_feature_ranges(study, n_rows, budget)
    grouping, cluster_of_group = frozen.rule.grouping(study)
    new = yield from profile(encoding, ranges, grouping, budget, _SHIFTS_SHARE * budget.left, "measuring drift", 0.6)
    model = frozen.replace(
        study=study, sites=list(sites), noise=plan.kind, notes=notes + ranges.notes, description=None
    )
    model = yield from describe(model, ranges, budget.rest(0))
    assert model.description

    order, scale = np.argsort(cluster_of_group), np.array(frozen.scale, np.float64)
    centers = encoding.from_data_units(frozen.centers)
    means = safe_centers(encoding, new.centers, new.observed, study.privacy)[order]
    shifts = ((means - centers) * scale).round(2)
    frozen_errors = (encoding.from_data_units(frozen.centers + np.nan_to_num(frozen.center_margins)) - centers) / Z
    share = means % 1  # A share's true variance would give back the count that was blurred.
    variances = np.where(encoding.level_of >= 0, share * (1 - share), new.variances[order])
    n_values = new.observed[order]
    if ranges.screened:  # The margin would give back their exact number, and so how few values are missing.
        n_values = (n_values / study.privacy.min_rows).round() * study.privacy.min_rows
    errors = np.sqrt(new.errors[order] ** 2 + variances / n_values.clip(1) + frozen_errors**2)
    margins = (Z * errors * scale + 0 * shifts).round(2)

    sizes = np.array([cluster.size for cluster in frozen.clusters])
    before = sizes / max(1, sizes.sum() + (frozen.unclustered or 0))
    after = np.array([share.value if share else 0 for share in model.description.shares])
    shares = np.array([[*before, 1 - before.sum()], [*after, 1 - after.sum()]]).clip(0.005)
    comparison = Comparison(
        frozen_shares=before.round(4).tolist(),
        frozen_distances=frozen.description.distances if frozen.description else [None] * len(sizes),
        shifts=list(map(listed, shifts)),
        shift_margins=list(map(listed, margins)),
        population_shift=round(float(np.diff(shares, axis=0)[0] @ np.diff(np.log(shares), axis=0)[0]), 3),
    )
    return model.replace(validation=comparison, notes=model.notes + _verdicts(model, comparison))


def _verdicts(model: ModelFile, comparison: Comparison) -> list[str]:
    assert model.description
    notes = []
    if comparison.population_shift > _LARGE_POPULATION_SHIFT:
        notes.append("The clusters' shares differ much from those of the frozen model.")
    pairs = list(zip(comparison.frozen_distances, model.description.distances, strict=True))
    if poor := [str(n) for n, (before, after) in enumerate(pairs) if before and after and after > _POOR_FIT * before]:
        notes.append(f"The new rows lie clearly further from the centre of cluster {', '.join(poor)}.")
    typical = np.array([[before or after or np.nan] for before, after in pairs])
    clear = abs(np.array(comparison.shifts, np.float64)) - np.array(comparison.shift_margins, np.float64)
    if drifted := np.array(model.study.columns)[(clear > _LARGE_SHIFT * typical).any(axis=0)].tolist():
        notes.append(f"Within a cluster, these have drifted: {', '.join(map(repr, drifted[:20]))}.")
    return notes or ["No clear drift from the frozen model was found."]
