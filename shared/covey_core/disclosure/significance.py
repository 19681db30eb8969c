"""When a count stands out from noise."""

from statistics import NormalDist

Z = 1.96  # Standard errors in the half-width of a 95% interval.


def significance(n_counts: int, false_alarms: float = 0.002) -> float:
    """The standard deviations beyond which chance puts `false_alarms` of so many counts, on average."""
    return -NormalDist().inv_cdf(min(false_alarms / n_counts, 0.25))
