"""What a model says about its clusters beyond their centres. All of it is in the data's units, and null is hidden."""

from collections.abc import Sized
from typing import Annotated

from pydantic import Field

from covey_core.base.documents import Document, Name, require
from covey_core.design.study import Study

Rows = Annotated[int, Field(ge=0)]


class Estimate(Document):
    """A value and its 95% interval, which covers sampling error, privacy noise and rounding."""

    value: float
    low: float
    high: float


class Summary(Document):
    """One column in one cluster."""

    missing: float | None  # A share of the cluster's rows.
    quartiles: tuple[float | None, float | None, float | None] = (None, None, None)
    mean: Estimate | None = None
    shares: list[Estimate | None] = []  # Per level, of the rows that have a value.
    histogram: list[Rows] = []


class Column(Document):
    """One column in every cluster."""

    name: Name
    edges: list[float] = []  # Of the histograms' bins.
    clusters: list[Summary]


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

    def check(self, study: Study, n_clusters: int) -> None:
        """Raise ValueError unless it fits the study and has so many clusters."""
        per_cluster: list[Sized] = [
            self.shares,
            self.distances,
            *self.site_shares.values(),
            *(c.clusters for c in self.columns),
        ]
        require(all(len(entries) == n_clusters for entries in per_cluster), "the description has other clusters")
        for column in self.columns:
            require(column.name in study.all_features, "the description has other columns")
            sizes = len(study.all_features[column.name].levels or ()), len(column.edges[1:])
            require(all((len(s.shares), len(s.histogram)) == sizes for s in column.clusters), "a summary does not fit")
        if self.map:
            fits = len(self.map.centers) == n_clusters and all(cell[0] < n_clusters for cell in self.map.cells)
            require(fits and {*map(len, self.map.axes)} == {len(study.columns)}, "the map does not fit")
