"""The one step from a method's findings to the model that is served. Nothing else leaves the coordinator."""

from collections.abc import Sequence

import numpy as np

from ..errors import StudyFailed
from ..kernels.arrays import Floats
from ..layout import Layout
from ..methods.steps import Findings, PointSpace
from ..model import Cluster, ModelFile
from ..rules import CenterRule, Coordinate, Rule
from ..study import PlshMethod, Study
from .accounting import NoisePlan


def publish(study: Study, findings: Findings, sites: Sequence[str], plan: NoisePlan) -> ModelFile:
    """Hide groups under `min_count`. No total over all rows is published, so they do not follow from one."""
    layout, min_count = Layout(study), study.privacy.min_count
    order = np.argsort(-findings.sizes, kind="stable")
    shown = order[findings.sizes[order].round() >= min_count]
    if not len(shown):
        raise StudyFailed(f"no cluster was found with at least {min_count} rows (privacy.min_count)")
    sizes, centers = findings.sizes[shown], findings.centers[shown]
    if findings.observed is not None:
        centers[findings.observed[shown] < min_count] = np.nan
    for feature in np.flatnonzero(~layout.numeric):
        levels = layout.levels_of(feature)
        rows = sizes if findings.observed is None else findings.observed[shown, levels.start]
        centers[:, levels] = _blur_small_cells(centers[:, levels], rows, min_count)

    rule: Rule
    if isinstance(findings.rule, PointSpace):
        rule, unclustered = _center_rule(findings.rule, centers, sizes), 0
    else:
        rule = findings.rule.keeping(shown.tolist())
        unclustered = round(findings.unclustered + np.delete(findings.sizes, shown).clip(0).sum())

    notes = list(findings.notes)
    method = study.method
    if isinstance(method, PlshMethod) and not method.bicriteria and len(shown) < method.k:
        notes.append(f"Only {len(shown)} of the {method.k} clusters had enough rows to be published.")
    return ModelFile(
        study=study,
        sites=list(sites),
        noise="none" if not plan.private else "shared" if plan.shared else "own",
        clusters=list(map(Cluster.of, sizes, layout.to_data_units(centers))),
        unclustered=unclustered if unclustered >= min_count or min_count == 1 else None,
        notes=notes,
        rule=rule,
    )


def _blur_small_cells(shares: Floats, rows: Floats, min_count: int) -> Floats:
    """A share times a size is a count, so round every level's count to a multiple of `min_count`."""
    counts = shares.clip(0) * rows[:, None]
    if min_count > 1:
        counts = (counts / min_count).round()
    counts[counts.sum(axis=1) == 0] = 1
    blurred: Floats = counts / counts.sum(axis=1, keepdims=True)
    return blurred


def _center_rule(points: PointSpace, centers: Floats, sizes: Floats) -> CenterRule:
    """The fill values come from the published centres: the true means would give away what was hidden."""
    space, centers = points.space, centers[:, points.used]
    fill = np.average(centers, axis=0, weights=sizes)
    axes = zip(points.used.tolist(), space.low, space.high, fill, space.scale, strict=True)
    return CenterRule(
        coordinates=[Coordinate(column=c, low=low, high=high, fill=f, scale=s) for c, low, high, f, s in axes],
        points=((centers - fill) * space.scale).tolist(),
    )
