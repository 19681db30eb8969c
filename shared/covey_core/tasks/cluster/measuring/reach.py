"""How far out the sums of signs prove a column's values to go, without any guess about its shape."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from covey_core.base.arrays import Floats
from covey_core.disclosure.presence import Presence
from covey_core.disclosure.values import PossibleValues

from .guesses import Guess
from .signs import Reading, sums_from_shares

_SURE = 3.4  # Arbitrary: in standard errors. Less shows more outer quartiles, and now and then an impossible one.
_MOST_TRIED = 64  # Arbitrary: of the cuts at a time. More take longer where clusters are many.
_LEAST_WEIGHT = 0.01  # Arbitrary: rows beyond a cut count for something even where the guess has none.


def with_reach(
    possible: PossibleValues, guess: Guess, cuts: Floats, readings: Sequence[Reading], presence: Presence
) -> PossibleValues:
    """The possible values, with sure bounds as far out as these readings show rows. `cuts` is (clusters, cuts)."""
    slopes, at_zero = sums_from_shares(readings)
    inverse = np.linalg.inv(slopes)
    n_values = (presence.sizes.rows - presence.missing)[:, None]
    per_value = -inverse @ at_zero
    below = np.hstack([reading.sums for reading in readings]) @ inverse.T + n_values * per_value
    noise_parts = inverse * np.concatenate([reading.noises for reading in readings])
    guessed = guess.below_at(cuts)

    def furthest(counts: Floats, shares: Floats, per_row: Floats, side: int) -> float:
        parts = np.column_stack([noise_parts, per_row * presence.recorded_noise])
        weights = presence.rows[:, None] * (shares + _LEAST_WEIGHT) / (parts**2).sum(axis=1)
        return side * _furthest_proven(side * cuts, counts, parts, weights)

    lowest = furthest(below, guessed, per_value, -1) - possible.hair
    highest = furthest(n_values - below, 1 - guessed, per_value - 1, 1) + possible.hair
    if lowest < possible.lowest_sure:
        possible = replace(possible, lowest_sure=float(possible.nearest(np.array(lowest))))
    if highest > possible.highest_sure:
        possible = replace(possible, highest_sure=float(possible.nearest(np.array(highest))))
    return possible


def _furthest_proven(cuts: Floats, counts: Floats, noise_parts: Floats, weights: Floats) -> float:
    """The highest cut that rows surely reach, by the counts above it and above all higher ones; else −∞.

    All but `noise_parts` are (clusters, cuts). That has the independent parts of the noise in a cluster's counts.
    """
    furthest = -math.inf
    while len(left := np.unique(cuts[cuts > furthest])):
        tried = left[np.linspace(0, len(left) - 1, min(len(left), _MOST_TRIED)).round().astype(np.int64)]
        counted = weights * (cuts >= tried[:, None, None])
        noises = np.sqrt(((counted @ noise_parts) ** 2).sum(axis=(1, 2)))
        proven = tried[(counted * counts).sum(axis=(1, 2)) > _SURE * noises]
        if not len(proven):
            break
        furthest = float(proven[-1])
    return furthest
