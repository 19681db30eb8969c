"""What the noisy rounds have shown of one numeric column so far."""

from dataclasses import dataclass, field, replace

import numpy as np

from covey_core.base.arrays import Floats

from .decimals import step_of
from .distribution import Distribution, fit_distribution
from .support import AROUND_ZERO, Support
from .tallies import Tally, moments_of

_MISSING_SIGNIFICANCE = 2.0  # Arbitrary: fewer missing values than so many standard deviations count as none.
# A tally stands for the column if its occupied bands hold this share of the values.
_MOST_VALUES = 0.6  # Arbitrary: with less, a thinly spread column would pass for the narrow part that stood out.
_BULK = 0.15  # Arbitrary: the share at each end that a guess draws in, since noise may have put it there.


@dataclass(frozen=True)
class Measured:
    """Counts that have been measured any number of times, each time weighted by its precision."""

    values: Floats
    noise: float = np.inf

    def with_more(self, values: Floats, noise: float) -> "Measured":
        precision = self.noise**-2 + noise**-2
        return Measured((self.values * self.noise**-2 + values * noise**-2) / precision, precision**-0.5)


@dataclass(frozen=True)
class Estimate:
    """A column's mean and standard deviation, of its values as clipped to the far bounds."""

    mean: float
    deviation: float
    error: float  # The deviation's relative standard error, from the noise.
    near: Floats  # The low and high bounds of nearly all values.
    far: Floats


def _unmeasured() -> Measured:
    return Measured(np.zeros(1))


@dataclass
class Sketch:
    """A column's measurements, which each round adds to."""

    column: int  # In the table.
    support: Support
    n_rows: float
    missing: Measured = field(default_factory=_unmeasured)
    decimals: Measured = field(default_factory=_unmeasured)
    first_look: Measured = field(default_factory=_unmeasured)  # The counts of the search that may be repeated.
    tallies: list[Tally] = field(default_factory=list)  # Aligned with the support.
    survey: Tally | None = None  # The one of them that shows the tails best.
    estimate: Estimate | None = None

    @property
    def n_values(self) -> float:
        """The rows that have a value."""
        n_missing = float(self.missing.values[0])
        if n_missing < _MISSING_SIGNIFICANCE * self.missing.noise:
            return self.n_rows
        most_seen = max((tally.n_seen for tally in self.tallies), default=0.0)
        return float(min(max(self.n_rows - n_missing, _MOST_VALUES * most_seen, 1.0), self.n_rows))

    @property
    def best(self) -> Tally | None:
        """The latest tally that shows most of the values, or else the one that shows the most. None shows any."""
        enough = 0.45 * self.n_values
        best = max(reversed(self.tallies), key=lambda tally: min(tally.n_seen, enough), default=None)
        return best if best and best.seen.any() else None

    @property
    def found(self) -> bool:
        """Whether most of the values that are not 0 have been seen."""
        if not (tally := self.best):
            return False
        n_others = without_zeros(tally, tally.seen, self.support).sum()
        n_unseen = self.n_values - tally.n_seen
        return bool(n_others > 0 and n_others > _MOST_VALUES * (n_others + n_unseen - 2 * self.missing.noise))

    @property
    def guess(self) -> tuple[float, float]:
        """A rough mean and standard deviation of the bulk of the values. Too small a one does less harm."""
        tally = self.best
        assert tally
        others = without_zeros(tally, tally.firm, self.support)
        low, high = Distribution(tally.edges, others if others.any() else tally.firm).at([_BULK, 1 - _BULK])
        ends = [2 * low - high, 2 * high - low]
        if others.sum() < tally.firm.sum():
            ends.append(0.0)
        m, s = moments_of(tally.edges.clip(min(ends), max(ends)), tally.firm)
        from . import tuning

        return m, s * tuning.SHRINK

    def fitted(self, mean: float, deviation: float) -> Distribution:
        """The distribution that fits all counts. Of their peaks it trusts the survey's, which had the least noise."""
        peaks = [self.survey] if self.survey else self.tallies
        return fit_distribution(self.tallies, peaks, self.support, self.n_values, mean, deviation)

    def surveyed_span(self, left_out: float) -> tuple[float, float]:
        """The span of the rows that the survey showed, less so many at each end. It is empty if there are none."""
        tally = self.survey
        return tally.span(left_out) if tally and tally.n_seen > 2 * left_out else (np.inf, -np.inf)

    def add_missing(self, count: float, noise: float) -> None:
        self.missing = self.missing.with_more(np.array([count]), noise)

    def add_tally(self, tally: Tally) -> None:
        self.tallies.append(tally.aligned(self.support))

    def add_decimals(self, counts: Floats, noise: float) -> None:
        """Take in a histogram of decimals, and settle the step if it now shows one."""
        self.add_missing(counts[-1], noise)
        self.decimals = self.decimals.with_more(counts, noise)
        if step := step_of(self.decimals.values, self.decimals.noise):
            self.support = replace(self.support, step=step)
            self.tallies = [tally.aligned(self.support) for tally in self.tallies]

    @property
    def step_known(self) -> bool:
        return np.isfinite(self.decimals.noise) and step_of(self.decimals.values, self.decimals.noise) is not None


def without_zeros(tally: Tally, counts: Floats, support: Support) -> Floats:
    """Counts of the tally's bands, but for a band that holds only the value 0."""
    band = int(np.searchsorted(tally.edges, AROUND_ZERO / 2)) - 1
    inside = 0 <= band < len(counts) and support.feature.transform != "log"
    only_zeros = inside and support.holds_one_value(*tally.edges[band : band + 2])
    return np.where(np.arange(len(counts)) == band, 0, counts) if only_zeros else counts
