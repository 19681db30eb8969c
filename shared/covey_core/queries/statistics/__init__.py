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
from .summaries import Decimals, JointMoments, WeightedBands

STATISTICS: tuple[type[Statistic], ...] = (
    BandScores,
    BoundaryHistograms,
    ClippedSums,
    Count,
    Decimals,
    Densities,
    Distances,
    Histograms,
    JointMoments,
    Magnitudes,
    Moments,
    PrimaryCounts,
    Recorded,
    SampledRows,
    SiteCounts,
    WeightedBands,
)

ListedStatistic = Annotated[Statistic, one_of(STATISTICS, "kind")]

__all__ = [
    "STATISTICS",
    "BandScores",
    "BoundaryHistograms",
    "ClippedSums",
    "Count",
    "Decimals",
    "Densities",
    "Distances",
    "Histograms",
    "JointMoments",
    "ListedStatistic",
    "Magnitudes",
    "Moments",
    "PrimaryCounts",
    "Recorded",
    "SampledRows",
    "SiteCounts",
    "Statistic",
    "Total",
    "WeightedBands",
]
