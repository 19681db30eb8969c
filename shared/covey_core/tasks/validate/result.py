"""What a validation publishes: the frozen model, a description of the new rows, and how the two compare."""

from collections.abc import Sized
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from covey_core.base.arrays import Floats
from covey_core.base.documents import Document, added_later, require
from covey_core.design.study import Study
from covey_core.disclosure.clusters import listed
from covey_core.disclosure.description import Description
from covey_core.disclosure.shifts import GroupMeans
from covey_core.disclosure.significance import Z
from covey_core.tasks.cluster.result import ModelFile

from .checks import Measurements, feature_checks
from .outcomes import outcome_checks
from .reference import Reference
from .remarks import population_shift, remarks
from .verdict import Check, rounded, rows_needed, verdict
from .wording import verdict_words


class Comparison(Document):
    """New rows against those that a frozen model was made from. Lists are per cluster, but for the checks."""

    frozen_shares: list[float]
    frozen_distances: list[float | None]
    shifts: list[list[float | None]]  # Per column: how far the new rows' mean is from the centre, as a distance.
    shift_margins: list[list[float | None]]
    population_shift: float  # The population stability index of the clusters' shares.
    checks: list[Check] = added_later([])
    rows_needed: Annotated[int, Field(ge=1)] | None = added_later(None)  # For a verdict, if these rows cannot tell.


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

    @property
    def replicated(self) -> bool | None:
        """Whether the clusters replicate. None if the rows cannot tell, or if an earlier release made no checks."""
        checks = self.validation.checks if self.validation else []
        return verdict(checks) if checks else None

    @classmethod
    def assemble(cls, published: dict[str, Any]) -> Self:
        study = published["study"]
        frozen = study.method.frozen_model(study)
        new = Measurements(**published.pop("measurements"))
        description = _description(published.pop("description"), new, study)
        reference = Reference(frozen, new.deviations)
        checks = [*feature_checks(reference, new), *outcome_checks(frozen, study, description.columns)]
        comparison = _compare(reference, new, description, checks)
        notes = list(remarks(reference, new, description))
        if not verdict(checks):
            notes.insert(0, verdict_words(comparison.checks, comparison.rows_needed, private=study.private))
        notes = notes or ["No clear drift from the frozen model was found."]
        changes = {"description": description, "validation": comparison, "notes": notes + published["notes"]}
        fields = {name: getattr(frozen, name) for name in ModelFile.model_fields}
        return cls(**fields | published | changes)


def _description(fields: dict[str, Any] | None, new: Measurements, study: Study) -> Description:
    """The new rows' description, if any, with the figures that the checks measured in place of its own."""
    nothing: dict[str, Any] = {"distances": [None] * len(new.sizes), "columns": [], "map": None, "site_shares": {}}
    description = Description(**(fields or nothing) | {"shares": new.shares, "sizes": new.sizes})
    by_name = {column.name: column for column in [*description.columns, *new.outcomes]}
    return description.replace(columns=[by_name[name] for name in study.all_features if name in by_name])


def _shift_errors(reference: Reference, new: GroupMeans) -> Floats:
    """The standard errors of the new means less the frozen centres, for noise and sampling on both sides."""
    variances = np.where(np.isnan(new.variances), reference.within / reference.scale**2, new.variances)
    sampling = variances * (1 / new.observed.clip(1) + 1 / reference.observed)
    errors: Floats = np.sqrt(new.errors**2 + (reference.noise / reference.scale) ** 2 + sampling)
    return errors


def _compare(reference: Reference, new: Measurements, description: Description, checks: list[Check]) -> Comparison:
    shifts = margins = np.full(reference.centers.shape, np.nan)
    if new.means:
        shifts = (new.means.means - reference.centers) * reference.model_scale
        errors = _shift_errors(reference, new.means)
        margins = np.where(np.isnan(shifts), np.nan, Z * errors * reference.model_scale)
    return Comparison(
        frozen_shares=reference.shares.round(4).tolist(),
        frozen_distances=listed(reference.distances),
        shifts=[listed(line) for line in shifts.round(2)],
        shift_margins=[listed(line) for line in margins.round(2)],
        population_shift=population_shift(reference, description),
        checks=[rounded(check) for check in checks],
        rows_needed=rows_needed(checks, new.means.sizes.sum()) if new.means else None,
    )
