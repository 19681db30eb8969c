"""Step 3: find the frequent fingerprints from sums alone. A site never lists its own, since a rare one is a person.

Each pass has four parts:

1. Sites hash each row to a slot, and count the slots. Only a few key columns go into the hash, so that a stray or
   missing value elsewhere does no harm.
2. In each frequent slot the rows vote: sites count every column's primary clusters there. The slot's fingerprint is
   rebuilt from each column's most common one.
3. A fingerprint is accepted if it hashes back to its slot, and the background does not explain that slot's count.
4. A column with a strong runner-up is split: the slot holds more than one fingerprint. Such columns join the key, and
   the next pass hashes afresh, which also parts fingerprints that shared a slot by chance.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from covey_core.base.arrays import Array, Floats, Integers
from covey_core.disclosure.significance import significance
from covey_core.fitting.budget import Budget
from covey_core.fitting.steps import Round, Steps
from covey_core.kernels.cpu.fingerprints import MISSING
from covey_core.queries.groupings import FingerprintSlots
from covey_core.queries.query import Query
from covey_core.queries.statistics import Count, PrimaryCounts, Total

from . import tuning
from .summary import PrimarySummary
from .tuning import LevelTuning


@dataclass(frozen=True)
class Candidates:
    """Fingerprints that may be clusters, most frequent first."""

    fingerprints: Array  # (candidates, columns): a primary cluster's id, or MISSING, which matches anything.
    counts: Floats  # Rough, since a row counts only if it has a primary cluster in every key column.
    noise: float = 0.0  # The standard deviation of the privacy noise in each count.
    noise_floor: float = 0.0  # The count that each had to exceed.

    def __getitem__(self, which: Array | list[int]) -> "Candidates":
        return replace(self, fingerprints=self.fingerprints[which], counts=self.counts[which])


@dataclass(frozen=True)
class _Hash:
    """One pass's hash: the sum of id × multiplier over the key columns, modulo the number of slots."""

    key: Array  # Per column: whether it is a key column.
    grouping: FingerprintSlots
    reversible: bool  # A slot's number gives its whole fingerprint, so no votes are needed.

    def slots_of(self, fingerprints: Array) -> Integers:
        slots: Integers = fingerprints.astype(np.int64) @ self.grouping.multipliers % self.grouping.slots
        return slots


@dataclass(frozen=True)
class _Slots:
    """The frequent slots, fullest first."""

    numbers: Integers
    counts: Floats
    noise: float
    noise_floor: float


@dataclass(frozen=True)
class FingerprintSearch:
    """The search for the frequent fingerprints."""

    summary: PrimarySummary
    min_cluster_size: int | None  # None takes it from the fullest slot.
    min_count: int
    tuned: LevelTuning

    def run(self, budget: Budget, rng: np.random.Generator) -> Steps[Candidates]:
        """Make passes until no column is split, or none is left."""
        key = first_key(self.summary)
        found: dict[bytes, float] = {}
        for passes_left in reversed(range(self.tuned.n_passes)):
            hash_ = self._draw_hash(key, rng)
            slots = yield from self._frequent_slots(hash_, budget)
            if not len(slots.numbers):
                break
            if hash_.reversible:
                fingerprints = self._reverse(hash_, slots)
                split = np.zeros(fingerprints.shape, bool)
            else:
                fingerprints, split = yield from self._vote(hash_, slots, budget)

            accepted, split = self._judge(hash_, slots, fingerprints, split)
            if passes_left:  # The next pass can still part a split slot's fingerprints.
                accepted &= ~split.any(axis=1)
            for fingerprint, count in zip(fingerprints[accepted], slots.counts[accepted], strict=True):
                found.setdefault(fingerprint.tobytes(), count)
            if not split.any():
                break
            key = extended_key(key, split)
        return replace(_ranked(found, n_columns=len(key)), noise=slots.noise, noise_floor=slots.noise_floor)

    def _draw_hash(self, key: Array, rng: np.random.Generator) -> _Hash:
        """A slot for each combination of the key columns' ids if there are enough slots, and else a random hash."""
        n_ids = self.summary.n_ids[key]
        n_combinations = math.prod(n_ids.tolist())
        slot_for_each = n_combinations <= self.tuned.n_slots
        multipliers = np.zeros(len(key), np.int64)
        if slot_for_each:
            multipliers[key] = np.cumprod(n_ids) // n_ids  # The ids are the digits of the slot's number.
        else:
            multipliers[key] = rng.integers(1, self.tuned.n_slots, key.sum())
        n_slots = min(n_combinations, self.tuned.n_slots)
        grouping = FingerprintSlots(primaries=self.summary.primaries, multipliers=multipliers, slots=n_slots)
        return _Hash(key, grouping, reversible=slot_for_each and np.array_equal(key, self.summary.informative))

    def _frequent_slots(self, hash_: _Hash, budget: Budget) -> Steps[_Slots]:
        """Count the rows in every slot, and keep those with enough for a cluster, as many as can vote in one query."""
        budget_share = tuning.REVERSIBLE_SLOTS_BUDGET_SHARE if hash_.reversible else tuning.SLOTS_BUDGET_SHARE
        query = Query(grouping=hash_.grouping, statistic=Count(), cost=budget.spend(budget.left * budget_share))
        (total,) = yield Round("counting fingerprints", 0.5, [query])
        counts = total.values[:, 0]

        stands_out = counts > _noise_floor(total)
        if self.min_cluster_size is None:
            fewest_rows = max(self.min_count, tuning.MIN_SHARE_OF_LARGEST * counts.max())
        else:
            share_in_slots = min(1, counts[stands_out].sum() / self.summary.n_rows)
            fewest_rows = self.min_cluster_size * share_in_slots
        frequent = np.flatnonzero(stands_out & (counts >= fewest_rows))

        room = self.tuned.max_vote_entries // int(self.summary.n_ids.sum())
        n_kept = max(1, min(room, tuning.MAX_CANDIDATES))
        fullest = frequent[np.argsort(-counts[frequent], kind="stable")][:n_kept]
        return _Slots(fullest, counts[fullest], total.noise, _noise_floor(total))

    def _reverse(self, hash_: _Hash, slots: _Slots) -> Array:
        """The fingerprints that a reversible hash maps to these slots. Outside the key a column has one id, or none."""
        n_ids = self.summary.n_ids
        only_ids = np.where(n_ids > 0, 0, MISSING).astype(np.uint8)
        fingerprints = np.tile(only_ids, (len(slots.numbers), 1))
        place_values = hash_.grouping.multipliers[hash_.key]
        fingerprints[:, hash_.key] = slots.numbers[:, None] // place_values % n_ids[hash_.key]
        return fingerprints

    def _vote(self, hash_: _Hash, slots: _Slots, budget: Budget) -> Steps[tuple[Array, Array]]:
        """Each slot's fingerprint, MISSING where no id stands out, and where it is split. Both are (slots, columns)."""
        statistic = PrimaryCounts(primaries=self.summary.primaries)
        cost = budget.spend(budget.left * tuning.VOTES_BUDGET_SHARE)
        query = Query(grouping=hash_.grouping.replace(listed=slots.numbers), statistic=statistic, cost=cost)
        (total,) = yield Round("resolving fingerprints", 0.6, [query])

        fewest_votes = max(_noise_floor(total), self.min_count)
        winner_needs = np.maximum(fewest_votes, tuning.WINNER_SHARE * slots.counts)
        runner_up_needs = np.maximum(fewest_votes, tuning.RUNNER_UP_SHARE * slots.counts)
        fingerprints = np.full((len(slots.numbers), len(hash_.key)), MISSING, np.uint8)
        split = np.zeros(fingerprints.shape, bool)
        for column, (start, n_ids) in enumerate(zip(statistic.starts, self.summary.n_ids, strict=True)):
            votes = total.values[:, start : start + n_ids]
            ranked = np.sort(votes, axis=1)
            if n_ids > 0:
                has_winner = hash_.key[column] | (ranked[:, -1] >= winner_needs)
                fingerprints[has_winner, column] = votes.argmax(axis=1)[has_winner]
            if n_ids > 1:
                split[:, column] = ranked[:, -2] >= runner_up_needs
        return fingerprints, split

    def _judge(self, hash_: _Hash, slots: _Slots, fingerprints: Array, split: Array) -> tuple[Array, Array]:
        """Per slot, whether its fingerprint is accepted, and `split` without the slots that are mostly background."""
        accepted = hash_.slots_of(fingerprints) == slots.numbers
        chances = self.summary.match_chances(fingerprints)[:, hash_.key].prod(axis=1)
        background = self.summary.n_background_rows * chances
        well_above = tuning.SLOT_OVER_BACKGROUND * background
        if hash_.key.any():  # Otherwise the one slot holds every row.
            accepted &= slots.counts > well_above + tuning.SLOT_SIGNIFICANCE * np.sqrt(background)
        return accepted, split & (slots.counts > well_above)[:, None]


def first_key(summary: PrimarySummary) -> Array:
    """Per column, whether it starts in the key: those that part the rows most evenly, while enough rows have all."""
    # The chance that two rows lie in different primary clusters.
    evenness = np.array([1 - ((sizes / max(sizes.sum(), 1)) ** 2).sum() for sizes in summary.sizes])
    scores = evenness * summary.share_present
    informative = np.flatnonzero(summary.informative)
    best = informative[np.argsort(-scores[informative], kind="stable")][: tuning.MAX_KEY_COLUMNS]
    share_with_all = np.cumprod(summary.share_present[best])
    key = np.zeros(len(scores), bool)
    key[best[share_with_all > tuning.MIN_SHARE_WITH_KEY]] = True
    key[best[:1]] = True
    return key


def extended_key(key: Array, split: Array) -> Array:
    """The key with each split slot's first split column, and some of the others. `split` is (slots, columns)."""
    key = key.copy()
    key[split.argmax(axis=1)[split.any(axis=1)]] = True
    others = np.flatnonzero(split.any(axis=0) & ~key)
    key[others[: tuning.MAX_KEY_COLUMNS]] = True
    return key


def _noise_floor(total: Total) -> float:
    """The most that an entry with no rows is likely to show."""
    return significance(total.values.size, tuning.FALSE_ALARMS) * total.noise


def _ranked(found: dict[bytes, float], n_columns: int) -> Candidates:
    """The most frequent of the fingerprints, which `found` holds as bytes with their counts."""
    ranked = sorted(found, key=lambda fingerprint: -found[fingerprint])[: tuning.MAX_CANDIDATES]
    fingerprints = np.frombuffer(b"".join(ranked), np.uint8).reshape(len(ranked), n_columns)
    return Candidates(fingerprints, np.array([found[fingerprint] for fingerprint in ranked]))
