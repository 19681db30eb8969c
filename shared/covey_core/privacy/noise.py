"""Discrete Gaussian noise, sampled exactly by OpenDP from a generator that the operating system seeds."""

import numpy as np
from opendp.domains import atom_domain, vector_domain
from opendp.measurements import make_gaussian
from opendp.metrics import l2_distance
from opendp.mod import enable_features

from ..kernels.arrays import Integers
from .accounting import Noise


def add_noise(answer: Integers, noise: Noise) -> Integers:
    """The sampler sees only zeros, so neither its errors nor its saturation can depend on the rows."""
    enable_features("contrib")
    sampler = make_gaussian(vector_domain(atom_domain(T="i64")), l2_distance(T="i64"), scale=noise.sigma)
    draws = np.array(sampler(np.zeros(answer.size, np.int64)), np.int64)
    return answer * noise.gain + draws.reshape(answer.shape)
