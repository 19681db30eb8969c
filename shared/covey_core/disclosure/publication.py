"""The one step from a method's findings to the model that is served. Nothing else leaves the coordinator.

At the exact level the findings hold only means and spreads that `methods.profiles.profile` has screened.
"""

from collections.abc import Sequence
from itertools import repeat

import numpy as np

from covey_core.base.arrays import Array, Floats
from covey_core.base.errors import StudyFailed
from covey_core.clustering.findings import PointSpace, UnpublishedClusters
from covey_core.clustering.plsh.rule import CenterRule
from covey_core.clustering.plsh.settings import PlshMethod
from covey_core.clustering.table import Rule
from covey_core.columns.encoding import FeatureEncoding
from covey_core.design.privacy import Privacy
from covey_core.design.study import Study
from covey_core.fitting.coordinates import Coordinate
from covey_core.privacy.accounting import NoisePlan
from covey_core.tasks.cluster.result import Cluster, ModelFile

from .digits import significant
from .dominance import is_screened
from .figures import SURE_DIGITS, blur_shares
from .summaries import Z


def publish(study: Study, findings: UnpublishedClusters, sites: Sequence[str], plan: NoisePlan) -> ModelFile:
    """Hide groups under `min_count`. No total over all rows is published, so they do not follow from one."""
    encoding, min_count = FeatureEncoding(study), study.privacy.min_rows
    order = np.argsort(-findings.sizes, kind="stable")
    # A size within the noise of zero may be a centre that no row is near.
    least = max(min_count, Z * findings.size_error)
    shown = order[findings.sizes[order].round() >= least]
    if not len(shown):
        raise StudyFailed(f"no cluster has {least:.0f} rows, the least that privacy.min_count and the noise allow")
    sizes, centers = findings.sizes[shown], findings.centers[shown]
    observed = np.broadcast_to(sizes[:, None], centers.shape) if findings.observed is None else findings.observed[shown]
    centers = safe_centers(encoding, centers, observed, study.privacy)

    rule: Rule
    if isinstance(findings.rule, PointSpace):
        rule, unclustered = _center_rule(findings.rule, shown, centers, sizes, min_count), 0
    else:
        rule = findings.rule.keeping(shown.tolist())
        unclustered = round(findings.unclustered + np.delete(findings.sizes, shown).clip(0).sum())

    notes = list(findings.notes)
    if len(shown) < (k := _clusters_wanted(study, findings)):
        notes.append(f"Only {len(shown)} of the {k} clusters had enough distinct rows to be published.")
    if findings.structured is False:
        chance = "chance and the privacy noise" if plan.private else "chance"
        notes.append(f"The data shows no cluster structure: no valley in its density stands out from {chance}.")
    margins = encoding.margins_in_data_units(centers, Z * findings.center_errors[shown])
    size_margins = repeat(Z * findings.size_error)
    stabilities = repeat(np.nan) if findings.stabilities is None else findings.stabilities[shown]
    return ModelFile(
        study=study,
        features=list(study.features),
        sites=list(sites),
        noise=plan.kind,
        clusters=list(map(Cluster.of, sizes, size_margins, _in_data_units(encoding, centers), margins, stabilities)),
        structured=findings.structured,
        curve=findings.curve,
        unclustered=unclustered if unclustered >= least or least == 1 else None,
        notes=notes,
        scale=[None if np.isnan(scale) else significant(min(scale, 1e99)) for scale in findings.scale],
        rule=rule,
    )


def safe_centers(encoding: FeatureEncoding, means: Floats, observed: Floats, privacy: Privacy) -> Floats:
    """Means of fewer than `min_count` values become NaN, and shares are blurred unless screening has done so."""
    centers = means.copy()
    if not is_screened(privacy):
        for feature in np.flatnonzero(~encoding.numeric):
            levels = encoding.levels_of(feature)
            centers[:, levels] = blur_shares(centers[:, levels], observed[:, levels.start], privacy.min_rows)
    centers[observed < privacy.min_rows] = np.nan
    return centers


def _in_data_units(encoding: FeatureEncoding, centers: Floats) -> Floats:
    """The centres in the data's units, without the stray last digits that undoing a logarithm leaves."""
    converted = encoding.to_data_units(centers)
    for column, feature in zip(encoding.starts, encoding.features, strict=True):
        if feature.transform:
            converted[:, column] = [significant(value, SURE_DIGITS) for value in converted[:, column]]
    return converted


def _clusters_wanted(study: Study, findings: UnpublishedClusters) -> int:
    method = study.method
    if findings.curve:
        return max(findings.curve, key=lambda choice: choice.score).k
    if isinstance(method, PlshMethod):
        return 0 if method.bicriteria else method.ks[0]
    return getattr(method, "k", None) or 0


def _center_rule(points: PointSpace, shown: Array, centers: Floats, sizes: Floats, min_count: int) -> CenterRule:
    """Fill values come from the published centres, since the true means would give away what was hidden.

    A hidden coordinate of a centre counts as the fill value, as a missing value does.
    """
    space, centers = points.space, centers[:, points.used]
    weights = sizes[:, None] * ~np.isnan(centers)
    known = weights.any(axis=0)
    if not known.any():
        raise StudyFailed("no cluster has enough values of any feature (privacy.min_count)")
    fill = np.nansum(centers * weights, axis=0) / np.maximum(weights.sum(axis=0), 1e-9)
    fill = fill if min_count > 1 else space.fill
    axes = np.column_stack([points.used, space.low, space.high, fill, space.scale])[known].tolist()
    return CenterRule(
        coordinates=[Coordinate(column=c, low=low, high=high, fill=f, scale=s) for c, low, high, f, s in axes],
        points=np.nan_to_num((centers - fill) * space.scale)[:, known].tolist(),
        penalties=None if points.penalties is None else points.penalties[shown].tolist(),
    )
