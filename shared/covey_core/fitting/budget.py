"""A study's privacy budget, as a task hands it out to queries."""

import math

from covey_core.base.errors import StudyFailed
from covey_core.privacy.accounting import NoisePlan


class Budget:
    """Hands out an attempt's budget as query costs. At the exact level everything is free and noiseless."""

    def __init__(self, plan: NoisePlan, parts: int) -> None:
        self.private = plan.private
        self._plan, self._whole, self._left = plan, parts, parts

    @property
    def left(self) -> float:
        """The share of the whole that is unspent."""
        return self._left / self._whole

    def rest(self, extra_parts: int) -> "Budget":
        """A budget whose whole is what this one has left, and more."""
        return Budget(self._plan, self._left + extra_parts)

    def portion(self, share: float) -> "Budget":
        """Set a share aside as a budget of its own, until `take_back`."""
        return Budget(self._plan, self.spend(share) or self._whole)

    def take_back(self, portion: "Budget") -> None:
        self._left += portion._left * self.private

    def spend(self, share: float) -> int:
        if not self.private:
            return 0
        cost = min(self._cost(share), self._left)
        if cost < 1:
            raise StudyFailed("the study's privacy budget is spent")
        self._left -= cost
        return cost

    def noise(self, share: float, l2_sensitivity_squared: int = 1) -> float:
        """The noise in a total that is bought with this share."""
        return self._plan.total_sigma(l2_sensitivity_squared, self._cost(share))

    def share_for(self, noise: float, l2_sensitivity_squared: int = 1) -> float:
        return (self.noise(1.0, l2_sensitivity_squared) / noise) ** 2

    def signal_to_noise(self, n_rows: float, n_dims: int, share: float) -> float:
        """A group's radius over the error of its mean, were this share spent on that mean."""
        return n_rows / (self.noise(share) * math.sqrt(n_dims))

    def _cost(self, share: float) -> int:
        return max(1, math.floor(share * self._whole))
