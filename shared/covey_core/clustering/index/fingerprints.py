"""Find the frequent fingerprints from sums alone. A site never lists its own: a rare one is a person."""

import math
from dataclasses import dataclass

import numpy as np

from covey_core.base.arrays import Array, Floats, Integers
from covey_core.disclosure.significance import significance
from covey_core.fitting.budget import Budget
from covey_core.fitting.steps import Round, Steps
from covey_core.kernels.cpu.fingerprints import MISSING
from covey_core.queries.grid import PrimaryClusters
from covey_core.queries.groupings import FingerprintSlots
from covey_core.queries.query import Query
from covey_core.queries.statistics import Count, PrimaryCounts, Total

# Primes, so that random multipliers make a universal hash.
_SLOTS, _PRIVATE_SLOTS = 65_521, 1_021
_MAX_KEY_COLUMNS = 16
_MAX_CANDIDATES = 1_000
_MAX_IMPURITY = 2e-4
_SMALLEST_SHARE = 0.02  # Of the most frequent fingerprint, unless the study sets a size.
_SPLIT_SHARE = 0.03  # A column's runner-up with this share of a slot is another fingerprint, not strays.


@dataclass(frozen=True)
class Columns:
    """What the histograms showed."""

    primaries: PrimaryClusters
    n_rows: float
    masses: list[Floats]  # Rows per primary cluster.
    present: Floats  # The share of rows that have a value.
    coverage: Floats  # (columns, 256): the chance that a background row has this id; 1 for MISSING.
    background: float
    touches_next: Array  # (columns, 256): whether only a dip parts this primary cluster from the next.

    def chances(self, fingerprints: Array) -> Floats:
        chances: Floats = self.coverage[np.arange(fingerprints.shape[1]), fingerprints]
        return chances


def resolve(
    columns: Columns, min_size: int | None, min_count: int, budget: Budget, rng: np.random.Generator
) -> Steps[tuple[Array, Floats]]:
    """The fingerprints and their rough counts, most frequent first.

    Rows are counted in slots by a few key columns, so that a stray or missing value elsewhere does no harm.
    Each column's majority then spells out a heavy slot's fingerprint. A column without a clear majority
    joins the key, and the rows are hashed afresh, which also parts fingerprints that shared a slot.
    """
    sizes = columns.primaries.per_column
    key = _first_key(columns)
    n_slots = _PRIVATE_SLOTS if budget.private else _SLOTS
    found: dict[bytes, float] = {}
    n_passes = 2 if budget.private else 8
    for number in range(n_passes):
        n_combinations = math.prod(sizes[key].tolist())
        spelled_by_slot = n_combinations <= n_slots and key.sum() == (sizes > 1).sum()
        multipliers = np.zeros(len(sizes), np.int64)
        if n_combinations <= n_slots:
            multipliers[key] = np.cumprod(sizes[key]) // sizes[key]
        else:
            multipliers[key] = rng.integers(1, n_slots, key.sum())
        slots = FingerprintSlots(
            primaries=columns.primaries, multipliers=multipliers, slots=min(n_combinations, n_slots)
        )
        cost = budget.spend(budget.left * (0.35 if spelled_by_slot else 0.15))
        (total,) = yield Round("counting fingerprints", 0.5, [Query(grouping=slots, statistic=Count(), cost=cost)])
        heavy = _heavy_slots(total, columns, min_size, min_count, budget.private)
        if not len(heavy):
            break
        counts = total.values[heavy, 0]
        if spelled_by_slot:
            fingerprints = np.tile(np.where(sizes > 0, 0, MISSING).astype(np.uint8), (len(heavy), 1))
            fingerprints[:, key] = heavy[:, None] // multipliers[key] % sizes[key]
            split = np.zeros(fingerprints.shape, bool)
        else:
            statistic = PrimaryCounts(primaries=columns.primaries)
            query = Query(
                grouping=slots.replace(listed=heavy), statistic=statistic, cost=budget.spend(budget.left * 0.4)
            )
            (total,) = yield Round("resolving fingerprints", 0.6, [query])
            fingerprints, split = _majorities(total, statistic.starts, sizes, counts, key, min_count)
        wanted = fingerprints.astype(np.int64) @ multipliers % slots.slots == heavy
        by_chance = columns.background * columns.chances(fingerprints)[:, key].prod(axis=1)
        wanted &= (counts > 2 * by_chance + 4 * np.sqrt(by_chance)) | (not key.any())
        split &= (counts > 2 * by_chance)[:, None]
        if number < n_passes - 1:
            wanted &= ~split.any(axis=1)
        for fingerprint, count in zip(fingerprints[wanted], counts[wanted], strict=True):
            found.setdefault(fingerprint.tobytes(), count)
        if not split.any():
            break
        key[split.argmax(axis=1)[split.any(axis=1)]] = True
        key[np.flatnonzero(split.any(axis=0) & ~key)[:_MAX_KEY_COLUMNS]] = True
    ranked = sorted(found, key=lambda fingerprint: -found[fingerprint])[:_MAX_CANDIDATES]
    table = np.frombuffer(b"".join(ranked), np.uint8).reshape(len(ranked), len(sizes))
    return table, np.array([found[fingerprint] for fingerprint in ranked])


def _first_key(columns: Columns) -> Array:
    """The columns that split the rows most evenly, for as long as enough rows have all of them."""
    evenness = np.array([1 - ((mass / max(mass.sum(), 1)) ** 2).sum() for mass in columns.masses])
    useful = np.flatnonzero(columns.primaries.per_column > 1)
    ranked = useful[np.argsort(-(evenness * columns.present)[useful], kind="stable")][:_MAX_KEY_COLUMNS]
    key = np.zeros(len(evenness), bool)
    key[ranked[np.cumprod(columns.present[ranked]) > 1 / 3]] = True
    key[ranked[:1]] = True
    return key


def _heavy_slots(total: Total, columns: Columns, min_size: int | None, min_count: int, private: bool) -> Integers:
    counts = total.values[:, 0]
    noise_floor = significance(len(counts), 0.02) * total.noise
    share_counted = min(1, counts[counts > noise_floor].sum() / columns.n_rows)
    smallest = max(min_count, _SMALLEST_SHARE * counts.max()) if min_size is None else min_size * share_counted
    heavy = np.flatnonzero((counts >= smallest) & (counts > noise_floor))
    room = (1 << 17 if private else 1 << 23) // max(1, int(columns.primaries.per_column.sum()))
    return heavy[np.argsort(-counts[heavy], kind="stable")][: max(1, min(room, _MAX_CANDIDATES))]


def _majorities(
    total: Total, starts: Integers, sizes: Integers, counts: Floats, key: Array, min_count: int
) -> tuple[Array, Array]:
    """Each slot's fingerprint, MISSING where no id stands out, and where a second id does too."""
    fingerprints = np.full((len(counts), len(sizes)), MISSING, np.uint8)
    split = np.zeros(fingerprints.shape, bool)
    noise_floor = significance(total.values.size, 0.02) * total.noise
    for column in np.flatnonzero(sizes):
        votes = total.values[:, starts[column] : starts[column] + sizes[column]]
        ranked = np.sort(votes, axis=1)
        clear = key[column] | (ranked[:, -1] >= np.maximum(max(noise_floor, min_count), counts / 4))
        fingerprints[clear, column] = votes.argmax(axis=1)[clear]
        if sizes[column] > 1:
            split[:, column] = ranked[:, -2] >= np.maximum(max(noise_floor, min_count), _SPLIT_SHARE * counts)
    return fingerprints, split


def drop_satellites(columns: Columns, fingerprints: Array, counts: Floats) -> tuple[Array, Floats]:
    """A fingerprint is another's strays if it hardly differs, and is far rarer or differs only across dips."""
    n_useful, column = (columns.primaries.per_column > 1).sum(), np.arange(fingerprints.shape[1])
    kept: list[int] = []
    for number, fingerprint in enumerate(fingerprints):
        lower, upper = (np.minimum(fingerprints[kept], fingerprint), np.maximum(fingerprints[kept], fingerprint))
        differs = (lower != upper) & (upper != MISSING)
        across_dips = (~differs | (upper - lower == 1) & columns.touches_next[column, lower]).all(axis=1)
        few = np.where(counts[kept] >= 10 * counts[number], n_useful // 4, across_dips * (n_useful // 10))
        if (differs.sum(axis=1) > few).all():
            kept.append(number)
    return fingerprints[kept], counts[kept]


def automatic_tolerance(columns: Columns, fingerprints: Array, counts: Floats) -> int:
    """As many stray columns as keep every cluster nearly free of background: a twentieth to a quarter of all."""
    n_columns = fingerprints.shape[1]
    odds = np.zeros((len(fingerprints), n_columns // 4 + 1))  # That a background row has so many misses.
    odds[:, 0] = 1
    for hit in columns.chances(fingerprints).T[:, :, None]:
        missed = odds[:, :-1] * (1 - hit)
        odds *= hit
        odds[:, 1:] += missed
    background_share = max(columns.background / columns.n_rows, 0.001)
    impurity = odds.cumsum(axis=1) * background_share / (counts / counts.sum())[:, None]
    return max(int((impurity.max(axis=0) <= _MAX_IMPURITY).sum()) - 1, n_columns // 20)
