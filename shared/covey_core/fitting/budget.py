"""A study's privacy budget, as a task hands it out to queries."""

import math

from covey_core.base.errors import StudyFailed
from covey_core.privacy.accounting import NoisePlan
from covey_core.queries.query import BUDGET_PARTS


class Budget:
    """Hands out an attempt's budget as query costs. At the exact level everything is free and noiseless.

    Every `share` here is a proportion of this budget's whole, not of what is left.
    """

    def __init__(self, plan: NoisePlan, parts: int) -> None:
        self.plan = plan
        self.private = plan.private
        self._whole = parts
        self._left = parts

    @property
    def left(self) -> float:
        """The share of the whole that is unspent."""
        return self._left / self._whole

    def of_study(self, share: float) -> float:
        """A share of the whole study's budget, as a share of this one."""
        return share * BUDGET_PARTS / self._whole

    def spend(self, share: float) -> int:
        """Take this share out of the budget, or else what is left. Returns it as a query's `cost`."""
        if not self.private:
            return 0
        cost = min(self._cost(share), self._left)
        if cost < 1:
            raise StudyFailed("the study's privacy budget is spent")
        self._left -= cost
        return cost

    def reserving(self, share: float) -> tuple["Budget", int]:
        """A budget to use in place of this one, without this share, and that share's parts for `rest`."""
        reserved = int(share * self._whole)
        return Budget(self.plan, self._left - reserved), reserved

    def rest(self, extra_parts: int) -> "Budget":
        """A budget to use in place of this one, whose whole is what is left and so many more parts."""
        return Budget(self.plan, self._left + extra_parts)

    def portion(self, share: float) -> "Budget":
        """Set a share aside as a budget of its own, until `take_back`."""
        return Budget(self.plan, self.spend(share) if self.private else self._whole)

    def take_back(self, portion: "Budget") -> None:
        """Get back what a portion has not spent."""
        if self.private:
            self._left += portion._left

    def noise(self, share: float, l2_sensitivity_squared: int = 1) -> float:
        """The standard deviation of the noise in a total that is bought with this share."""
        return self.plan.total_sigma(l2_sensitivity_squared, self._cost(share))

    def share_for(self, noise: float, l2_sensitivity_squared: int = 1) -> float:
        """The share that buys a total with this much noise. It may be more than 1."""
        return (self.noise(1.0, l2_sensitivity_squared) / noise) ** 2

    def signal_to_noise(self, n_rows: float, n_dims: int, share: float) -> float:
        """A group's radius over the error of its mean, were this share spent on that mean."""
        return n_rows / (self.noise(share) * math.sqrt(n_dims))

    def _cost(self, share: float) -> int:
        return max(1, math.floor(share * self._whole))
