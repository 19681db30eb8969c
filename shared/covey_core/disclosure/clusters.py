"""What a clustering method found, and what is published of it."""

import math
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, Protocol, Self

import numpy as np
from pydantic import Field

from covey_core.base.arrays import Floats, Integers
from covey_core.base.documents import Document, added_later
from covey_core.base.errors import StudyFailed
from covey_core.columns.encoding import FeatureEncoding
from covey_core.design.privacy import Privacy
from covey_core.design.study import Study

from .curve import REPRODUCIBLE, Choice, rounded_overlaps
from .digits import significant
from .figures import SURE_DIGITS
from .means import Profiles, safe_centers
from .ranges import ColumnRanges
from .raw import Raw
from .significance import Z

Proportion = Annotated[float, Field(ge=0, le=1)]

# Derived: rounding leaves about √n / 4 standard deviations of doubt in a sum of n rows, which is 3.5 at 200 rows.
_COMPARABLE_PER_MIN_COUNT = 20


def listed(values: Floats) -> list[float | None]:
    """The values for a JSON file, in which null stands for NaN."""
    return [None if math.isnan(value) else value for value in values.tolist()]


def fewest_rows(privacy: Privacy, size_error: float) -> float:
    """The size from which a cluster is published. One within the noise of zero may be a centre that no row is near."""
    return max(privacy.min_rows, Z * size_error)


class Cluster(Document):
    """A published cluster. Lists follow `Study.columns`, in the data's units; null is unknown or hidden.

    A margin is the half-width of a 95% interval for the privacy noise alone.
    """

    size: Annotated[int, Field(ge=0)]
    size_margin: float
    center: list[float | None]
    center_margin: list[float | None]
    stability: Proportion | None  # Its separation: 1 − valley / peak, at its weakest boundary.
    reproducibility: Proportion | None = added_later(None)  # The expected Jaccard overlap with a rerun's match.

    @classmethod
    def of(
        cls,
        size: float,
        size_margin: float,
        center: Floats,
        center_margin: Floats,
        stability: float,
        reproducibility: float = math.nan,
    ) -> Self:
        """The cluster with these figures, where NaN is unknown or hidden."""
        return cls(
            size=round(size),
            size_margin=round(size_margin, 1),
            center=listed(center),
            center_margin=listed(np.where(np.isnan(center), np.nan, center_margin)),
            stability=None if math.isnan(stability) else round(stability, 2),
            reproducibility=None if math.isnan(reproducibility) else reproducibility,
        )


@dataclass(frozen=True)
class ShownClusters:
    """The clusters that are large enough to be published, largest first."""

    numbers: Integers  # Each one's number among the method's clusters.
    sizes: Floats
    centers: Floats  # (clusters, study columns), transformed but not scaled. NaN is hidden.
    min_count: int


class UnpublishedRule(Protocol):
    """How a method assigns rows to its clusters, hidden ones included."""

    labels_every_row: ClassVar[bool]  # A hidden cluster's rows join the others, and are not counted as noise.

    def published_for(self, shown: ShownClusters) -> Document:
        """The rule for these clusters alone. Its numbers come from `shown`, or from `disclosure.rules`."""


@dataclass(frozen=True, repr=False)
class UnpublishedClusters(Raw):
    """What a method returns. Errors are the noise's standard deviations."""

    sizes: Floats
    size_error: float
    centers: Floats  # (clusters, study columns), transformed but not scaled.
    center_errors: Floats
    rule: UnpublishedRule
    ranges: ColumnRanges | None  # Without them the clusters cannot be described.
    scale: Floats  # Per column: what turns a difference into a distance. NaN leaves the column out.
    screened: bool = False  # The centres have been through the dominance rule, which an exact study needs.
    observed: Floats | None = None  # The values behind each centre's coordinate, if not the cluster's size.
    stabilities: Floats | None = None  # NaN is unknown.
    reproducibility: Floats | None = None  # NaN is unknown.
    advice: str = ""  # A sentence on what would be enough, in case the clusters would not come back.
    structured: bool | None = None
    unclustered: float = 0.0
    n_wanted: int = 0  # The number of clusters that the study asked for, if it did.
    curve: list[Choice] = field(default_factory=list)
    alternatives: list["UnpublishedClusters"] = field(default_factory=list)  # For the other values of k.
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of_groups(
        cls, groups: Profiles, rule: UnpublishedRule, ranges: ColumnRanges, scale: Floats, n_clusters: int | None = None
    ) -> Self:
        """The first `n_clusters` groups, or all, as clusters. The others are noise."""
        sizes = groups.sizes.values[:, 0]
        kept = slice(n_clusters)
        return cls(
            sizes=sizes[kept],
            size_error=groups.sizes.noise,
            centers=groups.centers[kept],
            center_errors=groups.errors[kept],
            rule=rule,
            ranges=ranges,
            scale=scale,
            screened=groups.screened,
            observed=groups.observed[kept],
            unclustered=float(sizes.sum() - sizes[kept].sum()),
        )

    def publish(self, study: Study, notes: list[str]) -> dict[str, Any]:
        """A model's fields. Small clusters are hidden, and no total over all rows is given from which they follow."""
        fewest = fewest_rows(study.privacy, self.size_error)
        shown = self._shown(study, fewest)
        notes += self._warning(shown) + self._notes(study, len(shown.numbers))
        withheld = {one.n_wanted for one in self.alternatives if not one._may_be_compared(study)}
        unclustered = 0
        if not self.rule.labels_every_row:
            unclustered = round(self.unclustered + np.delete(self.sizes, shown.numbers).clip(0).sum())
        return {
            "clusters": self._clusters(study.encoding, shown),
            "unclustered": unclustered if unclustered >= fewest or fewest == 1 else None,
            "structured": self.structured,
            "curve": [one.of_withheld_model() if self.screened and one.k in withheld else one for one in self.curve],
            "scale": [None if np.isnan(scale) else significant(min(scale, 1e99)) for scale in self.scale],
            "rule": self.rule.published_for(shown),
            "chosen_k": self.n_wanted if self.curve else None,
            "alternatives": [one._as_alternative(study) for one in self.alternatives if one.n_wanted not in withheld],
        }

    def _may_be_compared(self, study: Study) -> bool:
        """Whether it can be published beside another k's model.

        Two models can share a cluster but for one row. Without noise, their centres then show that row, unless the
        cluster is so large that rounding a centre to its standard error hides it.
        """
        if self.screened and self.sizes.min() < _COMPARABLE_PER_MIN_COUNT * study.privacy.min_rows:
            return False
        return bool(self.sizes.max().round() >= fewest_rows(study.privacy, self.size_error))

    def _as_alternative(self, study: Study) -> dict[str, Any]:
        """The fields of another k's model.

        Its sizes are multiples of `min_count`. Two models can share a cluster but for a few rows, and exact sizes
        would count those.
        """
        step = study.privacy.min_rows
        shown = self._shown(study, fewest_rows(study.privacy, self.size_error))
        clusters = [
            one.replace(size=round(one.size / step) * step, size_margin=one.size_margin + step // 2)
            for one in self._clusters(study.encoding, shown)
        ]
        notes = self._warning(shown) + self._notes(study, len(clusters))
        return {"k": self.n_wanted, "clusters": clusters, "rule": self.rule.published_for(shown), "notes": notes}

    def _shown(self, study: Study, fewest: float) -> ShownClusters:
        order = np.argsort(-self.sizes, kind="stable")
        numbers = order[self.sizes[order].round() >= fewest]
        if not len(numbers):
            raise StudyFailed(f"no cluster has {fewest:.0f} rows, the least that privacy.min_count and the noise allow")
        sizes = self.sizes[numbers]
        means = self.centers[numbers]
        observed = np.broadcast_to(sizes[:, None], means.shape) if self.observed is None else self.observed[numbers]
        centers = safe_centers(study.encoding, means, observed, study.privacy, screened=self.screened)
        return ShownClusters(numbers, sizes, centers, study.privacy.min_rows)

    def _clusters(self, encoding: FeatureEncoding, shown: ShownClusters) -> list[Cluster]:
        centers = _in_data_units(encoding, shown.centers)
        margins = encoding.margins_in_data_units(shown.centers, Z * self.center_errors[shown.numbers])
        stabilities = self._or_unknown(self.stabilities)
        reproducibility = self._overlaps
        return [
            Cluster.of(
                self.sizes[number], Z * self.size_error, center, margin, stabilities[number], reproducibility[number]
            )
            for number, center, margin in zip(shown.numbers, centers, margins, strict=True)
        ]

    @property
    def _overlaps(self) -> Floats:
        return rounded_overlaps(self._or_unknown(self.reproducibility), screened=self.screened)

    def _or_unknown(self, per_cluster: Floats | None) -> Floats:
        return np.full(len(self.sizes), np.nan) if per_cluster is None else per_cluster

    def _warning(self, shown: ShownClusters) -> list[str]:
        """A note on the clusters that would not come back, if there are any."""
        overlaps = self._overlaps[shown.numbers]
        weak = np.flatnonzero(overlaps < REPRODUCIBLE)
        if not len(weak):
            return []
        which = "The clusters" if len(weak) == len(overlaps) else f"Cluster(s) {', '.join(map(str, weak))}"
        warning = (
            f"{which} may not come back if the study is repeated: reproducibility is {overlaps[weak].min():.2f} at "
            f"the lowest, and {REPRODUCIBLE} is the usual bar."
        )
        return [f"{warning} {self.advice}".strip()]

    def _notes(self, study: Study, n_shown: int) -> list[str]:
        notes = list(self.notes)
        if n_shown < self.n_wanted:
            purpose = "stand out from the noise and be published" if study.private else "be published"
            notes.append(f"Only {n_shown} of the {self.n_wanted} clusters had enough distinct rows to {purpose}.")
        if self.structured is False:
            chance = "chance and the privacy noise" if study.private else "chance"
            note = f"The data shows no cluster structure: no valley in its density stands out from {chance}."
            if n_shown > 1:
                note += " Read the clusters as segments of a continuum, and not as separate groups."
            notes.append(note)
        return notes


def _in_data_units(encoding: FeatureEncoding, centers: Floats) -> Floats:
    """The centres in the data's units, without the stray last digits that undoing a logarithm leaves."""
    converted = encoding.to_data_units(centers)
    for column, feature in zip(encoding.starts, encoding.features, strict=True):
        if feature.transform:
            converted[:, column] = [significant(value, SURE_DIGITS) for value in converted[:, column]]
    return converted
