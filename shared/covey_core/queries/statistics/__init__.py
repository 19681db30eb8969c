"""The closed list of statistics. Each is a vector of integers per group, and states the most that one row adds."""

from typing import Annotated

from pydantic import Field

from .anchored import ClippedSums, Distances
from .base import Total
from .boundaries import BoundaryHistograms
from .counts import Count, SiteCounts
from .histograms import Densities, Histograms, Magnitudes, PrimaryCounts
from .moments import Moments
from .samples import SampledRows

Statistic = Annotated[
    Count
    | SiteCounts
    | Densities
    | Histograms
    | PrimaryCounts
    | Magnitudes
    | Moments
    | ClippedSums
    | Distances
    | BoundaryHistograms
    | SampledRows,
    Field(discriminator="kind"),
]

__all__ = [
    "BoundaryHistograms",
    "ClippedSums",
    "Count",
    "Densities",
    "Distances",
    "Histograms",
    "Magnitudes",
    "Moments",
    "PrimaryCounts",
    "SampledRows",
    "SiteCounts",
    "Statistic",
    "Total",
]
