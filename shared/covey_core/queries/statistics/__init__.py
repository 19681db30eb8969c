"""The closed list of statistics. A site sums nothing that is not listed here."""

from typing import Annotated

from covey_core.base.documents import one_of

from .anchored import ClippedSums, Distances
from .bands import BandScores
from .base import Statistic, Total
from .boundaries import BoundaryHistograms
from .counts import Count, SiteCounts
from .histograms import Densities, Histograms, Magnitudes, PrimaryCounts
from .moments import Moments
from .recorded import Recorded
from .samples import SampledRows

STATISTICS: tuple[type[Statistic], ...] = (
    BandScores,
    BoundaryHistograms,
    ClippedSums,
    Count,
    Densities,
    Distances,
    Histograms,
    Magnitudes,
    Moments,
    PrimaryCounts,
    Recorded,
    SampledRows,
    SiteCounts,
)

ListedStatistic = Annotated[Statistic, one_of(STATISTICS, "kind")]

__all__ = [
    "STATISTICS",
    "BandScores",
    "BoundaryHistograms",
    "ClippedSums",
    "Count",
    "Densities",
    "Distances",
    "Histograms",
    "ListedStatistic",
    "Magnitudes",
    "Moments",
    "PrimaryCounts",
    "Recorded",
    "SampledRows",
    "SiteCounts",
    "Statistic",
    "Total",
]
