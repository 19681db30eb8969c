"""Collapse columns out of a finished `index` model, without reading any data."""

import math
from collections.abc import Collection
from itertools import repeat

import numpy as np

from covey_core.base.errors import ModelError
from covey_core.columns.encoding import FeatureEncoding
from covey_core.tasks.cluster.result import Cluster, ModelFile

from .rule import FingerprintRule


def collapse(model: ModelFile, features: Collection[str]) -> ModelFile:
    """Merge the clusters whose fingerprints differ only in `features`."""
    rule = model.rule
    if not isinstance(rule, FingerprintRule):
        raise ModelError("only a model made by the index method has columns to collapse")
    if unknown := sorted(set(features) - model.study.features.keys()):
        raise ModelError(f"the model has no feature {', '.join(map(repr, unknown))}")
    kept = [number for number, column in enumerate(rule.columns) if column.feature not in features]
    if not kept:
        raise ModelError("at least one feature must stay")

    merged: dict[tuple[int | None, ...], list[int]] = {}
    for fingerprint, cluster in zip(rule.fingerprints, rule.clusters, strict=True):
        merged.setdefault(tuple(fingerprint[number] for number in kept), []).append(cluster)
    encoding = FeatureEncoding(model.study)
    sizes, centers = (np.array([cluster.size for cluster in model.clusters]), encoding.from_data_units(model.centers))
    new_sizes = np.array([sizes[members].sum() for members in merged.values()])
    new_centers = np.array([np.average(centers[members], 0, sizes[members]) for members in merged.values()])
    # A merged centre is no less certain than the least certain of its parts.
    margins = np.array([model.center_margins[members].max(axis=0) for members in merged.values()])
    size_margins = [
        math.hypot(*(model.clusters[member].size_margin for member in members)) for members in merged.values()
    ]
    unknown_stabilities = repeat(math.nan)  # The columns that are left may part the clusters less well.
    clusters = list(
        map(Cluster.of, new_sizes, size_margins, encoding.to_data_units(new_centers), margins, unknown_stabilities)
    )
    order = np.argsort(-new_sizes, kind="stable")
    return model.replace(
        clusters=[clusters[number] for number in order],
        notes=[
            *model.notes,
            f"Collapsed {', '.join(map(repr, features))}; sizes and centres are those of the merged clusters.",
        ],
        description=None,
        validation=None,
        rule=rule.replace(
            columns=[rule.columns[number] for number in kept],
            fingerprints=[list(fingerprint) for fingerprint in merged],
            clusters=np.argsort(order).tolist(),
            tolerance=rule.tolerance * len(kept) // len(rule.columns),
        ),
    )
