"""Discrete Gaussian noise, sampled exactly by OpenDP from a generator that the operating system seeds."""

import math
from collections.abc import Sequence

import numpy as np
from opendp.domains import atom_domain, vector_domain
from opendp.measurements import make_gaussian
from opendp.metrics import l2_distance
from opendp.mod import enable_features

from covey_core.base.arrays import Integers
from covey_core.kernels.cpu.pool import map_shares

from .accounting import Noise

_DRAWS_PER_CALL = 256


def add_noise(answer: Integers, noise: Noise) -> Integers:
    """The answer times the gain, plus a fresh draw of noise in each entry.

    The sampler sees only zeros, so neither its errors nor its saturation can depend on the rows.
    """
    enable_features("contrib")
    sampler = make_gaussian(vector_domain(atom_domain(T="i64")), l2_distance(T="i64"), scale=noise.sigma)

    def draw(batches: Sequence[Integers]) -> Integers:
        return np.concatenate([sampler(zeros) for zeros in batches])

    n_calls = math.ceil(answer.size / _DRAWS_PER_CALL)
    batches = np.array_split(np.zeros(answer.size, np.int64), n_calls)
    draws: Integers = np.concatenate(map_shares(draw, batches))
    return answer * noise.gain + draws.reshape(answer.shape)
