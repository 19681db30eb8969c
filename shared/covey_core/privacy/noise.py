"""Discrete Gaussian noise, sampled exactly by OpenDP from a generator that the operating system seeds."""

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
    """The sampler sees only zeros, so neither its errors nor its saturation can depend on the rows."""
    enable_features("contrib")
    sampler = make_gaussian(vector_domain(atom_domain(T="i64")), l2_distance(T="i64"), scale=noise.sigma)
    parts = np.array_split(np.zeros(answer.size, np.int64), -(-answer.size // _DRAWS_PER_CALL))
    draws: Integers = np.concatenate(map_shares(lambda share: np.concatenate([sampler(part) for part in share]), parts))
    return answer * noise.gain + draws.reshape(answer.shape)
