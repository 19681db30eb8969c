"""What the noisy rounds have shown of one numeric column so far."""

from dataclasses import dataclass, field, replace

import numpy as np

from covey_core.base.arrays import Floats

from . import tuning
from .decimals import step_of
from .distribution import Distribution, bell_with_peaks, fit_distribution
from .support import Support
from .tallies import Tally, moments_of

MISSING_SIGNIFICANCE = 2.0  # Arbitrary: fewer missing values than so many standard deviations count as none.
_PRESENT_SIGNIFICANCE = 3.5  # Arbitrary: likewise for the values of a column in which no band stands out.
_MOST_VALUES = 0.6  # Arbitrary: the share of its values that must have been seen for a search to end.
# A tally stands for the column if its occupied bands hold this share of the values.
_ENOUGH_VALUES = 0.45  # Arbitrary: with less, a thinly spread column would pass for the narrow part that stood out.
_NEARLY_ALL = 0.85  # Arbitrary: a share of the values. A higher one could seldom be proven under noise.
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
    tallies: list[Tally] = field(default_factory=list)  # Aligned with the support.
    survey: Tally | None = None  # The one of them that shows the tails best.
    estimate: Estimate | None = None
    _latest: tuple[Floats, Measured] | None = None  # The edges and the counts that the last tally was made from.

    @property
    def n_values(self) -> float:
        """The rows that have a value."""
        n_missing = float(self.missing.values[0])
        if n_missing < MISSING_SIGNIFICANCE * self.missing.noise:
            return self.n_rows
        most_seen = max((tally.n_seen for tally in self.tallies), default=0.0)
        return float(min(max(self.n_rows - n_missing, _MOST_VALUES * most_seen, 1.0), self.n_rows))

    @property
    def sparseness(self) -> float:
        """The rows per value, up to a limit. A value can weigh so much more, since most rows have none."""
        return min(self.n_rows / self.n_values, tuning.MOST_WEIGHT)

    @property
    def best(self) -> Tally | None:
        """The latest tally that shows enough of the values that are not 0, or else the one that shows the most."""
        enough = self._enough_others
        showing = [tally for tally in reversed(self.tallies) if tally.n_seen]
        return max(showing, key=lambda tally: min(tally.n_others, enough), default=None)

    @property
    def _enough_others(self) -> float:
        n_zeros = max((tally.n_zeros for tally in self.tallies), default=0.0)
        return _ENOUGH_VALUES * max(self.n_values - n_zeros, 1.0)

    @property
    def shows_others(self) -> bool:
        """Whether enough of the values that are not 0 have been seen to stand for them all."""
        return any(tally.n_others >= self._enough_others for tally in self.tallies)

    @property
    def is_all_zeros(self) -> bool:
        """Whether the zeros surely account for nearly all the values."""
        for tally in self.tallies:
            if tally.n_zeros:
                noise = np.hypot(tally.noises[tally.zero_band], self.missing.noise)
                if tally.n_zeros - MISSING_SIGNIFICANCE * noise >= _NEARLY_ALL * self.n_values:
                    return True
        return False

    @property
    def may_hide_beside_zero(self) -> bool:
        """Whether only zeros have stood out of a column with a step, whose other values are then likely to be near."""
        tally = self.best
        if not tally or tally.n_others or self.support.feature.range:
            return False
        return bool(self.support.step) and not self.is_all_zeros

    @property
    def has_values(self) -> bool:
        """Whether the count of missing values leaves many rows that have one."""
        return self.n_values > min(_PRESENT_SIGNIFICANCE * self.missing.noise, self.n_rows / 2)

    @property
    def found(self) -> bool:
        """Whether most of the values that are not 0 have been seen."""
        n_sure = self.n_values - MISSING_SIGNIFICANCE * self.missing.noise
        return any(tally.n_others > max(_MOST_VALUES * (n_sure - tally.n_zeros), 0) for tally in self.tallies)

    @property
    def guess(self) -> tuple[float, float]:
        """A rough mean and standard deviation of the bulk of the values. Too small a one does less harm."""
        if not (tally := self.best):
            return moments_of(np.array(self.support.bounds), np.ones(1))
        if self.may_hide_beside_zero:
            return self.support.step, self.support.step
        others = tally.firm_others
        low, high = Distribution(tally.edges, others if others.any() else tally.firm).at([_BULK, 1 - _BULK])
        ends = [2 * low - high, 2 * high - low]
        if tally.n_zeros:
            ends.append(0.0)
        return moments_of(tally.edges.clip(min(ends), max(ends)), tally.firm)

    def varies(self, min_rows: int) -> bool:
        """Whether there are enough values, and either some that are not 0 or a place to seek them in."""
        tally = self.best
        if self.support.feature.range:
            return self.n_values >= max(min_rows, 0 if tally else _PRESENT_SIGNIFICANCE * self.missing.noise)
        return bool(tally and tally.n_seen >= min_rows and (tally.n_others or self.may_hide_beside_zero))

    def fitted(self, mean: float, deviation: float) -> Distribution:
        """The distribution that fits all counts. Of their peaks it trusts the survey's, which had the least noise."""
        n_values = self.n_values
        cuts = np.concatenate([tally.edges for tally in self.tallies])
        trusted = [self.survey] if self.survey else self.tallies
        start = bell_with_peaks(mean, deviation, n_values, self.support, cuts, trusted)
        return fit_distribution(self.tallies, start, n_values)

    def surveyed_span(self, left_out: float) -> tuple[float, float]:
        """The span of the rows that the survey showed, less so many at each end. It is empty if there are none."""
        tally = self.survey
        return tally.span(left_out) if tally and tally.n_seen > 2 * left_out else (np.inf, -np.inf)

    @property
    def is_crowded(self) -> bool:
        """Whether the survey has nearly all values in two neighbouring bands, one of which could hold several."""
        if not (tally := self.survey):
            return False
        bands = tally.crowded_bands(tally.firm)
        # Of a wide column with few rows, the noise lets only the fullest bands stand out.
        if tally.firm[bands].sum() - MISSING_SIGNIFICANCE * tally.noises.max() < _NEARLY_ALL * self.n_values:
            return False
        return not all(self.support.holds_one_value(*tally.edges[band : band + 2]) for band in bands)

    def add_missing(self, count: float, noise: float) -> None:
        self.missing = self.missing.with_more(np.array([count]), noise)

    def pooled(self, edges: Floats, counts: Floats, noise: float) -> Measured:
        """New counts, for the next tally. If the last one had the same bands, they join its counts and replace it."""
        earlier = _unmeasured()
        if self._latest and self.tallies and np.array_equal(self._latest[0], edges):
            earlier = self._latest[1]
            self.tallies.pop()
        self._latest = edges, earlier.with_more(counts, noise)
        return self._latest[1]

    def add_tally(self, tally: Tally) -> None:
        self.tallies.append(tally.aligned(self.support))

    def forget_tallies(self) -> None:
        self.tallies = []
        self.survey = None

    def add_decimals(self, counts: Floats, noise: float) -> None:
        """Take in a histogram of decimals, and settle the step if it now shows one."""
        self.add_missing(counts[-1], noise)
        self.decimals = self.decimals.with_more(counts, noise)
        if step := step_of(self.decimals.values, self.decimals.noise):
            self.support = replace(self.support, step=step)
            self.tallies = [tally.aligned(self.support) for tally in self.tallies]
            self.survey = self.survey and self.survey.aligned(self.support)

    @property
    def step_known(self) -> bool:
        return step_of(self.decimals.values, self.decimals.noise) is not None
