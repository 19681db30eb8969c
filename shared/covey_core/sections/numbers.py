"""Numbers as people read them."""

import math
import re

from covey_core.disclosure.description import Estimate

HIDDEN = "hidden"


def number(value: float | None, margin: float | None = None) -> str:
    if value is None:
        return HIDDEN
    text = f"{value:,.0f}" if 100 <= math.fabs(value) < 1e12 else f"{value + 0.0:.3g}"
    return f"{text} ± {number(float(f'{margin:.2g}'))}" if margin else text


def percent(share: float | None) -> str:
    return HIDDEN if share is None else f"{share:.1%}"


def with_interval(estimate: Estimate | None, *, share: bool) -> str:
    show = percent if share else number
    return f"{show(estimate.value)} ({show(estimate.low)} to {show(estimate.high)})" if estimate else HIDDEN


def file_stem(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", text.casefold()).strip("-")[:40]
