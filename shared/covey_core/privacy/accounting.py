"""Budgets in zero-concentrated differential privacy (zCDP), in exact arithmetic, and the noise they buy."""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from typing import Literal

from covey_core.base.limits import MAX_ROWS
from covey_core.design.privacy import Privacy
from covey_core.queries.query import BUDGET_PARTS, Query

# A sum of discrete Gaussians is not quite a discrete Gaussian. With shares of this σ the gap is under
# 1e-60 per entry (Kairouz, Liu and Steinke 2021), which the extra variance covers many times over.
_MIN_SIGMA = 4
_EXTRA_VARIANCE = 1 + Fraction(1, 2**30)
_NOISE_REACH = 40  # In σ. A larger draw has a probability below 1e-340.

NoiseKind = Literal["none", "own", "shared"]

# The Rényi orders α that a conversion tries. Each gives a valid bound, so more would only tighten it.
_ORDERS = [1 + 2 ** (i / 32) for i in range(-7 * 32, 20 * 32)]


def _slack(order: float, delta: float) -> float:
    """What converting from zCDP adds to ε at this order.

    ρ-zCDP gives (αρ + slack, δ)-DP at every order α > 1 (Canonne, Kamath and Steinke 2020).
    """
    return math.log1p(-1 / order) - math.log(delta * order) / (order - 1)


@lru_cache
def rho_for(epsilon: float, delta: float) -> Fraction:
    """A ρ that guarantees (ε, δ), rounded down so that all machines agree on it."""
    largest = max((epsilon - _slack(order, delta)) / order for order in _ORDERS)
    mantissa, exponent = math.frexp(largest)
    return (math.floor(mantissa * 2**24) - 1) * Fraction(2) ** (exponent - 24)


def epsilon_for(rho: Fraction, delta: float) -> float:
    """An ε for which ρ-zCDP guarantees (ε, δ)."""
    if rho <= 0:
        return 0.0
    smallest = min(order * float(rho) + _slack(order, delta) for order in _ORDERS)
    return max(0.0, smallest)


@dataclass(frozen=True)
class Noise:
    """The noise of one answer. A site multiplies the answer by `gain`, then adds discrete Gaussians of scale `sigma`.

    The gain keeps `sigma` above `_MIN_SIGMA`, however little noise the budget calls for.
    """

    gain: int = 1
    sigma: float = 0.0


@dataclass(frozen=True)
class NoisePlan:
    """The noise of one attempt. Sites and the coordinator each derive it from the study and the roster."""

    privacy: Privacy
    n_sites: int = 1
    shared: bool = False  # Each site adds only so much that any n_sites − 1 of them add the whole noise.

    @property
    def private(self) -> bool:
        """Whether there is any noise."""
        return self.privacy.level == "private"

    @property
    def kind(self) -> NoiseKind:
        """Whose noise protects a site's rows, as a result records it."""
        if not self.private:
            return "none"
        return "shared" if self.shared else "own"

    def rho(self, cost: int) -> Fraction:
        """The ρ that `cost` parts of the study's budget stand for."""
        return rho_for(self.privacy.epsilon, self.privacy.delta) * Fraction(cost, BUDGET_PARTS)

    def epsilon_at_sites(self, n_holding: int) -> float:
        """The study's ε, against the coordinator, for a person whom so many of the sites hold.

        Own noise is whole at each site, so the sites' budgets add up. Shared noise is there only once, while the
        person moves the total `n_holding` times as far.
        """
        factor = Fraction(n_holding**2 * (self.n_sites - 1), self.n_sites) if self.shared else Fraction(n_holding)
        return epsilon_for(factor * self.rho(BUDGET_PARTS), self.privacy.delta)

    def _site_variance(self, l2_sensitivity_squared: int, cost: int) -> Fraction:
        """The variance that one site adds to each entry. Gaussian noise of variance Δ² / 2ρ gives ρ-zCDP."""
        person_sensitivity_squared = self.privacy.rows_per_person**2 * l2_sensitivity_squared
        variance = person_sensitivity_squared / (2 * self.rho(cost))
        n_sharing = self.n_sites - 1 if self.shared else 1
        return variance * _EXTRA_VARIANCE / n_sharing

    def total_sigma(self, l2_sensitivity_squared: int, cost: int) -> float:
        """The standard deviation of the noise in each entry of a total over all sites."""
        if not self.private:
            return 0.0
        return math.sqrt(self.n_sites * self._site_variance(l2_sensitivity_squared, cost))

    def noise_for(self, l2_sensitivity_squared: int, cost: int) -> Noise:
        """The noise that a site adds to a sum with this sensitivity and cost. Raises ValueError if it is unpaid."""
        if not self.private:
            return Noise()
        if cost < 1:
            raise ValueError("a private query must be paid for")
        variance = self._site_variance(l2_sensitivity_squared, cost)
        gain = math.isqrt(math.floor(_MIN_SIGMA**2 / variance)) + 1
        return Noise(gain, _square_root_up(gain**2 * variance))

    def site_noise(self, query: Query) -> Noise:
        """The noise that a site adds to this query's answer.

        Raises ValueError if the query is unpaid, or if public limits cannot rule out overflow.
        """
        noise = self.noise_for(query.statistic.l2_sensitivity_squared, query.cost) if self.private else Noise()
        if self.largest_total(query, noise) >= 2**63:
            raise ValueError("a total could overflow")
        return noise

    def largest_total(self, query: Query, noise: Noise) -> int:
        """The largest size of any entry of the query's total, from public limits alone."""
        largest_answer = MAX_ROWS * query.statistic.largest_entry * noise.gain
        largest_draw = _NOISE_REACH * math.ceil(noise.sigma)
        return self.n_sites * (largest_answer + largest_draw)


def sharing_gain(n_sites: int) -> float:
    """The factor by which so many sites' sharing shrinks the noise of a total, and so every margin that it causes."""
    return math.sqrt(n_sites - 1)


def _square_root_up(value: Fraction) -> float:
    """A float that is no less than the exact square root, so that rounding never lessens the noise."""
    root = math.sqrt(value)
    while Fraction(root) ** 2 < value:
        root = math.nextafter(root, math.inf)
    return root
