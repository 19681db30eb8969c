"""How far out the sums of signs prove a column's values to go, without any guess about its shape."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from covey_core.base.arrays import Array, Floats
from covey_core.disclosure.presence import Presence
from covey_core.disclosure.values import PossibleValues

from .guesses import Guess
from .signs import Reading, sums_from_shares

_SURE = 3.4  # Arbitrary: in standard errors. Less shows more outer quartiles, and now and then an impossible one.
_MOST_TRIED = 64  # Arbitrary: of the cuts. More find the reach more closely where clusters are many, and take longer.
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

    tried = np.unique(cuts)
    tried = tried[np.linspace(0, len(tried) - 1, min(len(tried), _MOST_TRIED)).round().astype(np.int64)]

    def proven(counts: Floats, shares: Floats, count_parts: Floats, further_out: Array) -> Floats:
        """The tried cuts beyond which there surely are rows, by the counts beyond all cuts that are as far out."""
        parts = np.column_stack([noise_parts, count_parts * presence.recorded_noise])
        weights = further_out * presence.rows[:, None] * (shares + _LEAST_WEIGHT) / (parts**2).sum(axis=1)
        noises = np.sqrt(((weights @ parts) ** 2).sum(axis=(1, 2)))
        sure: Floats = tried[(weights * counts).sum(axis=(1, 2)) > _SURE * noises]
        return sure

    lowest = proven(below, guessed, per_value, cuts <= tried[:, None, None])
    highest = proven(n_values - below, 1 - guessed, per_value - 1, cuts >= tried[:, None, None])
    return replace(
        possible,
        lowest_sure=float(possible.nearest(lowest - possible.hair).min(initial=possible.lowest_sure)),
        highest_sure=float(possible.nearest(highest + possible.hair).max(initial=possible.highest_sure)),
    )
