"""Rounding of published figures, so that none has more digits than its standard error supports.

A step is 1, 2 or 5 times a power of ten. A step of 0 leaves a value as it is.
"""

import numpy as np

from covey_core.base.arrays import Array, Floats

_MANTISSAS = np.array([1.0, 2.0, 5.0, 10.0])
_SLACK = 1e-9  # Keeps a number that is a step already from being taken for its neighbour.


def significant(value: float, digits: int = 4) -> float:
    """The value with so many significant digits."""
    return float(f"{value:.{digits}g}")


def power_of_ten_below(limits: Floats | float) -> Floats:
    """The largest power of ten that is at most each limit; 0 for a limit that is 0 or NaN."""
    exponents, valid = _exponents(limits)
    return np.where(valid, 10.0**exponents, 0.0)


def step_below(limits: Floats | float) -> Floats:
    """The largest step that is at most each limit; 0 for a limit that is 0 or NaN."""
    exponents, valid = _exponents(limits)
    mantissas = np.where(valid, limits / 10.0**exponents, 1)
    chosen = np.searchsorted(_MANTISSAS, mantissas * (1 + 10 * _SLACK), "right") - 1
    return np.where(valid, _MANTISSAS[chosen] * 10.0**exponents, 0.0)


def step_above(limits: Floats | float) -> Floats:
    """The smallest step that is at least each limit; 0 for a limit that is 0 or NaN."""
    exponents, valid = _exponents(limits)
    mantissas = np.where(valid, limits / 10.0**exponents, 1)
    chosen = np.searchsorted(_MANTISSAS, mantissas * (1 - _SLACK))
    return np.where(valid, _MANTISSAS[chosen] * 10.0**exponents, 0.0)


def round_to(values: Floats | float, steps: Floats | float) -> Floats:
    """The nearest multiples of the steps, as floats that print with no stray digits."""
    exponents, valid = _exponents(steps)
    divisors = np.where(valid, steps, 1.0)
    whole = np.round(values / divisors) * np.round(divisors / 10.0**exponents)
    # 0.1 has no exact float but 10 has, so 3 / 10 prints as 0.3 where 3 × 0.1 does not.
    multiples = np.where(exponents < 0, whole / 10.0**-exponents, whole * 10.0**exponents)
    return np.where(valid, multiples + 0.0, values)  # Adding 0 turns −0 into 0, whose sign would be a digit too.


def _exponents(numbers: Floats | float) -> tuple[Floats, Array]:
    """Each number's decimal exponent, and whether it has one."""
    array = np.asarray(numbers, np.float64)
    valid = (array > 1e-300) & np.isfinite(array)
    return np.floor(np.log10(np.where(valid, array, 1)) + _SLACK), valid
