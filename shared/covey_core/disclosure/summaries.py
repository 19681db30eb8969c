"""The rules that the parts of a description share: for small counts, for noise that hides a figure, and for shares."""

import math
from fractions import Fraction

import numpy as np

from covey_core.base.arrays import Floats, Integers
from covey_core.design.privacy import Privacy
from covey_core.privacy.accounting import epsilon_for, rho_for

from .description import Estimate
from .digits import power_of_ten_below, round_to
from .significance import Z, significance

# Arbitrary: the most noise in a share or a rank that is shown. At it, a median's 95% interval spans the quartiles.
MAX_SHARE_ERROR = 0.125
FINEST_SHARE = 1e-4
_SLACK = 1e-6  # In steps. An end that is a multiple of the step, but for its last bits, stays where it is.


def round_down(values: Floats | float, steps: Floats | float) -> Floats:
    return round_to(np.floor(values / steps + _SLACK) * steps, steps)


def round_up(values: Floats | float, steps: Floats | float) -> Floats:
    return round_to(np.ceil(values / steps - _SLACK) * steps, steps)


def estimate_of(value: float, low: float, high: float, step: float) -> Estimate:
    """An estimate in multiples of `step`. The interval is rounded outward, so that it still covers what it did."""
    return Estimate(
        value=float(round_to(value, step)), low=float(round_down(low, step)), high=float(round_up(high, step))
    )


def epsilon_to_show(share_error: float, privacy: Privacy) -> float | None:
    """The ε at which a share or a rank with this much noise would be shown; None if it is shown as it is."""
    if share_error <= MAX_SHARE_ERROR:
        return None
    # The noise falls with the square root of ρ.
    rho = rho_for(privacy.epsilon, privacy.delta) * Fraction((share_error / MAX_SHARE_ERROR) ** 2)
    epsilon = max(epsilon_for(rho, privacy.delta), privacy.epsilon * share_error / MAX_SHARE_ERROR)
    return float(round_up(epsilon, power_of_ten_below(epsilon / 10)))


def safe_counts(counts: Floats, min_count: int) -> tuple[Floats, float]:
    """Parts of a known whole, and the error of their rounding. If one is small, it would follow from the others."""
    counts = counts.clip(0).round()
    if min_count > 1 and (counts < min_count).any():
        return (counts / min_count).round() * min_count, min_count / 3
    return counts, 0.0


def dense_counts(counts: Floats, noise: float, min_count: int, false_alarms: float) -> Integers:
    """The cells of a histogram that are neither small nor noise, in multiples of `min_count`."""
    dense = (counts >= min_count) & (counts > significance(counts.size, false_alarms) * noise)
    shown: Integers = np.where(dense, (counts / min_count).round() * min_count, 0).astype(np.int64)
    return shown


def share_estimate(share: float, measured: float, error: float, n_rows: float, *, coarse: bool) -> Estimate:
    """A share of so many rows, with Wilson's interval around the `measured` one, widened by its `error`.

    If `coarse`, it keeps only the digits that its standard error supports.
    """
    inside = min(max(measured, 0), 1)
    pull = 1 + Z**2 / n_rows
    middle = (inside + Z**2 / (2 * n_rows)) / pull
    sampling = (inside * (1 - inside) / n_rows + Z**2 / (4 * n_rows**2)) / pull**2
    half = Z * math.sqrt(sampling + error**2)
    step = max(FINEST_SHARE, float(power_of_ten_below(half / Z))) if coarse else FINEST_SHARE
    return estimate_of(share, max(0, min(middle - half, share)), min(1, max(middle + half, share)), step)


def part_errors(shares: Floats, count_error: float, total: float) -> Floats:
    """The errors of the shares of counts that each have this error."""
    errors: Floats = count_error * np.sqrt((1 - shares) ** 2 + (len(shares) - 1) * shares**2) / total
    return errors


def shares_of(counts: Floats, others: float, noise: float, min_count: int) -> list[Estimate | None]:
    """Each count's share of them all. Together with `others` they may be a known whole."""
    safe, rounding = safe_counts(np.append(counts, others) if others >= 1 else counts, min_count)
    counts = safe[: len(counts)]
    total = counts.sum()
    if total < max(min_count, noise / MAX_SHARE_ERROR):
        return [None] * len(counts)
    shares = counts / total
    errors = part_errors(shares, math.hypot(noise, rounding), total)
    coarse = min_count > 1 and not noise
    return [share_estimate(one, one, error, total, coarse=coarse) for one, error in zip(shares, errors, strict=True)]
