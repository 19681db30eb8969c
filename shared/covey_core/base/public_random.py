"""Numbers that every party derives alike from a public seed, whatever its numpy version. Never for noise."""

import hashlib
import math

import numpy as np

from .arrays import Floats


def uniform(seed: int, purpose: str, shape: tuple[int, ...]) -> Floats:
    """Uniform numbers strictly between 0 and 1. Each purpose has its own, independent of the others."""
    stream = hashlib.shake_128(f"covey {purpose} {seed}".encode()).digest(4 * math.prod(shape))
    words = np.frombuffer(stream, "<u4").astype(np.float64).reshape(shape)
    return (words + 0.5) / 2**32


def normal(seed: int, purpose: str, shape: tuple[int, ...]) -> Floats:
    """Standard normal numbers, by the Box-Muller transform."""
    radius, angle = uniform(seed, purpose, (2, *shape))
    values: Floats = np.sqrt(-2 * np.log(radius)) * np.cos(2 * np.pi * angle)
    return values
