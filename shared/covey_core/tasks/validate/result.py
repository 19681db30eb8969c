"""What a validation publishes: the frozen model, a description of the new rows, and how the two compare."""

from collections.abc import Sized
from typing import Any, Self

import numpy as np
from pydantic import model_validator

from covey_core.base.documents import Document, require
from covey_core.disclosure.description import Description
from covey_core.tasks.cluster.result import ModelFile

_LARGE_POPULATION_SHIFT = 0.25  # The usual bar for this index.
_LARGE_SHIFT = 0.3  # Of a row's typical distance from its centre.
_POOR_FIT = 1.25  # The new median distance over the frozen one.


class Comparison(Document):
    """New rows against those that a frozen model was made from. Lists are per cluster."""

    frozen_shares: list[float]
    frozen_distances: list[float | None]
    shifts: list[list[float | None]]  # Per column: how far the new rows' mean is from the centre, as a distance.
    shift_margins: list[list[float | None]]
    population_shift: float  # The population stability index of the clusters' shares.


class ValidationFile(ModelFile):
    """A model file whose clusters and rule are the frozen model's, and whose description is of the new rows."""

    validation: Comparison | None = None  # type: ignore[assignment]  # None once the model has been collapsed.

    @model_validator(mode="after")
    def _comparison_fits(self) -> Self:
        if one := self.validation:
            per_cluster: list[Sized] = [one.frozen_shares, one.frozen_distances, one.shifts, one.shift_margins]
            require({*map(len, per_cluster)} == {len(self.clusters)}, "the validation has other clusters")
            n_columns = {*map(len, one.shifts + one.shift_margins)}
            require(n_columns == {len(self.study.columns)}, "the validation has other columns")
        return self

    @classmethod
    def assemble(cls, published: dict[str, Any]) -> Self:
        study = published["study"]
        frozen = study.method.frozen_model(study)
        description = Description(**published.pop("description"))
        comparison = _compare(frozen, description, published.pop("drift"))
        notes = published.pop("notes") + _verdicts(study.columns, description, comparison)
        fields = {name: getattr(frozen, name) for name in ModelFile.model_fields}
        return cls(**fields | published | {"description": description, "validation": comparison, "notes": notes})


def _compare(frozen: ModelFile, new: Description, drift: dict[str, Any]) -> Comparison:
    sizes = np.array([cluster.size for cluster in frozen.clusters])
    before = sizes / max(1, sizes.sum() + (frozen.unclustered or 0))
    after = np.array([share.value if share else 0 for share in new.shares])
    shares = np.array([[*before, 1 - before.sum()], [*after, 1 - after.sum()]]).clip(0.005)
    population_shift = np.diff(shares, axis=0)[0] @ np.diff(np.log(shares), axis=0)[0]
    return Comparison(
        frozen_shares=before.round(4).tolist(),
        frozen_distances=frozen.description.distances if frozen.description else [None] * len(sizes),
        population_shift=round(float(population_shift), 3),
        **drift,
    )


def _verdicts(columns: list[str], new: Description, comparison: Comparison) -> list[str]:
    notes = []
    if comparison.population_shift > _LARGE_POPULATION_SHIFT:
        notes.append("The clusters' shares differ much from those of the frozen model.")
    pairs = list(zip(comparison.frozen_distances, new.distances, strict=True))
    if poor := [str(n) for n, (before, after) in enumerate(pairs) if before and after and after > _POOR_FIT * before]:
        notes.append(f"The new rows lie clearly further from the centre of cluster {', '.join(poor)}.")
    typical = np.array([[before or after or np.nan] for before, after in pairs])
    clear = abs(np.array(comparison.shifts, np.float64)) - np.array(comparison.shift_margins, np.float64)
    if drifted := np.array(columns)[(clear > _LARGE_SHIFT * typical).any(axis=0)].tolist():
        notes.append(f"Within a cluster, these have drifted: {', '.join(map(repr, drifted[:20]))}.")
    return notes or ["No clear drift from the frozen model was found."]
