"""Numbers as people read them."""

import math
import re

from covey_core.disclosure.description import Estimate

HIDDEN = "hidden"
_WHOLE_PERCENTS_FROM = 0.039  # Derived: the width of an interval whose standard error is one point.


def number(value: float | None, margin: float | None = None) -> str:
    """A number to three significant digits, or as a whole number from 100 up, with any margin to two."""
    if value is None:
        return HIDDEN
    value += 0.0  # Turns -0.0 into 0.0.
    text = f"{value:,.0f}" if 100 <= math.fabs(value) < 1e12 else f"{value:.3g}"
    if not margin:
        return text
    rounded_margin = float(f"{margin:.2g}")
    return f"{text} ± {number(rounded_margin)}"


def in_full(value: float) -> str:
    """A number that has been rounded already, with the digits that it has."""
    return f"{value + 0.0:,.0f}" if 1e6 <= math.fabs(value) < 1e12 else f"{value + 0.0:,.7g}"


def percent(share: float | None) -> str:
    """A share as a percentage with one decimal."""
    return HIDDEN if share is None else f"{share:.1%}"


def with_interval(estimate: Estimate | None, *, share: bool) -> str:
    """An estimate as "value (low to high)", in percent if it is a share."""
    if estimate is None:
        return HIDDEN
    figures = estimate.value, estimate.low, estimate.high
    if not share:
        value, low, high = map(number, figures)
    else:
        decimals = 0 if estimate.high - estimate.low >= _WHOLE_PERCENTS_FROM else 1
        value, low, high = (f"{figure:.{decimals}%}" for figure in figures)
    return f"{value} ({low} to {high})"


def file_stem(text: str) -> str:
    """The text as a safe part of a file's name: at most 40 small letters, digits and hyphens."""
    return re.sub(r"[^a-z0-9]+", "-", text.casefold()).strip("-")[:40]
