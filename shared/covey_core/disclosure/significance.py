"""When a count stands out from noise."""

from statistics import NormalDist


def significance(n_cells: int, false_alarms: float = 0.002) -> float:
    """How many standard deviations make it unlikely that any of so many cells stands out by chance."""
    return -NormalDist().inv_cdf(min(false_alarms / n_cells, 0.25))
