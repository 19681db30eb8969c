"""What a method returns."""

from dataclasses import dataclass, field

from covey_core.base.arrays import Floats, Integers
from covey_core.fitting.ranges import ColumnRanges
from covey_core.queries.space import Space
from covey_core.tasks.cluster.result import Choice

from .table import Rule


@dataclass(frozen=True)
class PointSpace:
    """Rows join the nearest centre in `space`, whose coordinates are the `used` ones of `Study.columns`."""

    space: Space
    used: Integers
    penalties: Floats | None = None


@dataclass(frozen=True)
class UnpublishedClusters:
    """A method's result, not yet fit to be published. Errors are the noise's standard deviations.

    At the exact level its centres, scales and rule hold only figures that `profile` has screened.
    """

    sizes: Floats
    size_error: float
    centers: Floats  # (clusters, study columns), transformed but not scaled.
    center_errors: Floats
    rule: PointSpace | Rule
    ranges: ColumnRanges | None  # Without it the clusters cannot be described.
    scale: Floats  # Per column: what turns a difference into a distance. NaN leaves the column out.
    observed: Floats | None = None  # The values behind each centre's coordinate, if not the cluster's size.
    stabilities: Floats | None = None  # NaN is unknown.
    structured: bool | None = None
    unclustered: float = 0.0
    curve: list[Choice] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
