"""Collapse features out of a finished model, without reading any data."""

import math
from collections.abc import Collection

import numpy as np

from covey_core.base.errors import ModelError
from covey_core.disclosure.clusters import Cluster

from .result import ModelFile


def collapse(model: ModelFile, features: Collection[str]) -> ModelFile:
    """The model in which clusters that differ only in `features` are one. Only some kinds of rule allow it."""
    rule, members = model.rule.without(features)
    if unknown := sorted(set(features) - model.study.features.keys()):
        raise ModelError(f"the model has no feature {', '.join(map(repr, unknown))}")
    clusters = [_merged(model, numbers) for numbers in members]
    largest_first = sorted(range(len(clusters)), key=lambda number: -clusters[number].size)
    note = f"Collapsed {', '.join(map(repr, features))}; sizes and centres are those of the merged clusters."
    return model.replace(
        clusters=[clusters[number] for number in largest_first],
        notes=[*model.notes, note],
        description=None,
        validation=None,
        rule=rule.keeping(largest_first),
    )


def _merged(model: ModelFile, numbers: list[int]) -> Cluster:
    encoding = model.study.encoding
    members = [model.clusters[number] for number in numbers]
    sizes = [member.size for member in members]
    centers = encoding.from_data_units(np.array([member.center for member in members], np.float64))
    margins = np.array([member.center_margin for member in members], np.float64)
    return Cluster.of(
        size=sum(sizes),
        size_margin=math.hypot(*(member.size_margin for member in members)),
        center=encoding.to_data_units(np.average(centers, 0, sizes, keepdims=True))[0],
        center_margin=margins.max(axis=0),  # A merged centre is no less certain than the least certain of its parts.
        stability=math.nan,  # The features that are left may part the clusters less well.
    )
