"""The lifetime budget. It is the site's, since a copy or a refresh of a data set holds the same people."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction


@dataclass(frozen=True)
class Charge:
    """Budget that was spent or is reserved, and the data set as it was described then."""

    rho: Fraction
    dataset: str | None
    source: str | None
    population: str | None


@dataclass(frozen=True)
class Account:
    """The budget that a data set draws on."""

    lifetime_rho: Fraction
    dataset: str
    source: str | None = None
    populations: Mapping[str, str] = field(default_factory=dict)  # Of each data set that declares one.

    @property
    def population(self) -> str | None:
        """The people whom the data set is declared to hold, if it declares any."""
        return self.populations.get(self.dataset)

    def bears(self, charge: Charge) -> bool:
        """Whether a charge counts here. Each does, unless the operator still declares that it was for other people."""
        is_own = charge.dataset == self.dataset or charge.source == self.source
        if self.population is None or charge.dataset is None or is_own:
            return True
        theirs = charge.population or self.populations.get(charge.dataset)
        other_populations = set(self.populations.values()) - {self.population}
        return theirs not in other_populations
