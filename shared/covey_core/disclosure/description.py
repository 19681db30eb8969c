"""What a model says about its clusters beyond their centres. All of it is in the data's units, and null is hidden."""

from collections.abc import Sized
from typing import Annotated, Literal, Self

from pydantic import Field

from covey_core.base.documents import Document, Name, added_later, require
from covey_core.design.study import Study

from .counts import PublishedCount

Rows = Annotated[int, Field(ge=0)]
Positive = Annotated[float, Field(gt=0)]
Interval = tuple[float, float]  # At 95%, for sampling error, privacy noise and rounding.
FigureKind = Literal["missing", "quartiles", "mean", "shares"]


class Estimate(Document):
    """A value and its 95% interval, which covers sampling error, privacy noise and rounding."""

    value: float
    low: float
    high: float


class Summary(Document):
    """One column in one cluster, or in all of them."""

    missing: float | None  # A share of the cluster's rows.
    quartiles: tuple[float | None, float | None, float | None] = (None, None, None)
    mean: Estimate | None = None
    shares: list[Estimate | None] = []  # Per level, of the rows that have a value.
    histogram: list[Rows] = []
    missing_interval: Interval | None = added_later(None)
    median_interval: Interval | None = added_later(None)
    share_margins: list[float] = added_later([])  # Per level: the half-width of a 95% interval for the noise alone.
    epsilon_needed: dict[FigureKind, Positive] = added_later({})  # What would show a figure that the noise hides.

    @property
    def median(self) -> Estimate | None:
        """The median with its interval, if it has one."""
        return _estimate(self.quartiles[1], self.median_interval)

    @property
    def missing_share(self) -> Estimate | None:
        """The missing share with its interval, if it has one."""
        return _estimate(self.missing, self.missing_interval)

    def needing(self, figure: FigureKind, epsilon: float) -> Self:
        """The summary with the ε that would show one more of its figures."""
        return self.replace(epsilon_needed={**self.epsilon_needed, figure: epsilon})


def _estimate(value: float | None, interval: Interval | None) -> Estimate | None:
    if value is None or interval is None:
        return None
    return Estimate(value=value, low=interval[0], high=interval[1])


class Histogram(Document):
    """Rows per bin."""

    edges: list[float]
    rows: list[Rows]


class Column(Document):
    """One column in every cluster."""

    name: Name
    edges: list[float] = []  # Of the histograms' bins.
    clusters: list[Summary]
    overall: Summary | None = added_later(None)  # Of the clusters' rows together.
    deviation: Positive | None = added_later(None)  # The standard deviation of all rows, after any transform.
    pooled_histogram: Histogram | None = added_later(None)  # Where the clusters' own would be mostly noise.


class Map(Document):
    """Rows per square cell, on the plane through the centres. Positions count cells from the lower left corner."""

    n_bins: Annotated[int, Field(ge=1, le=256)]
    axes: tuple[list[float], list[float]]  # Each column's part in the two directions.
    centers: list[tuple[float, float]]
    cells: list[tuple[Rows, Rows, Rows, Rows]]  # cluster, x, y, rows


class Description(Document):
    """Table 1, the outcomes, the map and the sites' shares, as numbers."""

    shares: list[Estimate | None]  # Per cluster, of all rows.
    distances: list[float | None]  # Per cluster: the median from a row to the centre.
    columns: list[Column]  # The features, then the described columns.
    map: Map | None
    site_shares: dict[Name, list[float | None]]  # Per cluster: the share of its rows that are this site's.
    sizes: list[PublishedCount] | None = added_later(None)  # Only where the rows are not those that made the model.

    def check(self, study: Study, n_clusters: int) -> None:
        """Raise ValueError unless it fits the study and has so many clusters."""
        per_cluster: list[Sized] = [
            self.shares,
            self.distances,
            *self.site_shares.values(),
            *(column.clusters for column in self.columns),
        ]
        if self.sizes is not None:
            per_cluster.append(self.sizes)
        require(all(len(entries) == n_clusters for entries in per_cluster), "the description has other clusters")
        for column in self.columns:
            require(column.name in study.all_features, "the description has other columns")
            require(_fits(column, len(study.all_features[column.name].levels or ())), "a summary does not fit")
        if self.map:
            fits = len(self.map.centers) == n_clusters and all(cell[0] < n_clusters for cell in self.map.cells)
            require(fits and {*map(len, self.map.axes)} == {len(study.columns)}, "the map does not fit")


def _fits(column: Column, n_levels: int) -> bool:
    """Whether a column's lists are as long as its levels and bins."""
    summaries = [*column.clusters, column.overall] if column.overall else column.clusters
    pooled = column.pooled_histogram
    return (
        all(len(one.shares) == n_levels and len(one.share_margins) in (0, n_levels) for one in summaries)
        and all(len(one.histogram) == len(column.edges[1:]) for one in column.clusters)
        and (pooled is None or len(pooled.edges) - 1 == len(pooled.rows) > 0)
    )
