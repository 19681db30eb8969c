"""Numbers as people read them."""

import math
import re

from covey_core.disclosure.description import Estimate

HIDDEN = "hidden"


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


def percent(share: float | None) -> str:
    """A share as a percentage with one decimal."""
    return HIDDEN if share is None else f"{share:.1%}"


def with_interval(estimate: Estimate | None, *, share: bool) -> str:
    """An estimate as "value (low to high)", in percent if it is a share."""
    if estimate is None:
        return HIDDEN
    show = percent if share else number
    return f"{show(estimate.value)} ({show(estimate.low)} to {show(estimate.high)})"


def file_stem(text: str) -> str:
    """The text as a safe part of a file's name: at most 40 small letters, digits and hyphens."""
    return re.sub(r"[^a-z0-9]+", "-", text.casefold()).strip("-")[:40]
