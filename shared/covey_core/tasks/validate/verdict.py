"""A validation's checks as they are published, and the verdict that follows from them."""

import math
from collections.abc import Sequence
from typing import Literal

from covey_core.base.documents import Document, Name
from covey_core.disclosure.description import Estimate

CheckName = Literal["structure", "profiles", "shifts", "completeness", "fit", "coverage", "presence", "outcome"]
Status = Literal["passed", "failed", "unclear", "inapplicable"]

# The margin at which a check is decided, for clusters that do replicate. Fitted: on benchmarks/study_validation.py.
_DECISIVE_MARGINS = {"structure": 0.05, "profiles": 0.2, "shifts": 0.35, "completeness": 0.05, "outcome": 0.45}
_UNMEASURED = 2.0  # Arbitrary: a check that has no estimate is taken to miss that margin by this factor.
_LEAST_GROWTH = 2  # Arbitrary: a few more rows would be about as likely to leave it undecided again.


class Check(Document):
    """One way in which the clusters could fail to replicate."""

    name: CheckName
    status: Status
    estimate: Estimate | None = None  # Its interval also counts the frozen model's own uncertainty.
    bar: float | None = None
    subject: Name | None = None  # The outcome, or the feature or cluster that did worst.
    needed: bool = True  # If not, it can fail the validation, but being unclear does not hold up a pass.


def at_least(estimate: Estimate | None, bar: float) -> Status:
    """Passed if the whole interval is above the bar, and failed if it is below."""
    if estimate and estimate.low >= bar:
        return "passed"
    return "failed" if estimate and estimate.high < bar else "unclear"


def at_most(estimate: Estimate | None, bar: float) -> Status:
    """Passed if the whole interval is below the bar, and failed if it is above."""
    if estimate and estimate.high <= bar:
        return "passed"
    return "failed" if estimate and estimate.low > bar else "unclear"


def failed(checks: Sequence[Check]) -> list[Check]:
    return [check for check in checks if check.status == "failed"]


def undecided(checks: Sequence[Check]) -> list[Check]:
    """The checks that hold up a pass."""
    return [check for check in checks if check.status == "unclear" and check.needed]


def verdict(checks: Sequence[Check]) -> bool | None:
    """False if any check failed, True if all that are needed passed, and otherwise None."""
    if failed(checks):
        return False
    return None if undecided(checks) else True


def rows_needed(checks: Sequence[Check], n_rows: float) -> int | None:
    """About how many new rows would give a verdict. None if there is one, or if it is not rows that are lacking."""
    if failed(checks):
        return None
    shortfalls = [
        (check.estimate.high - check.estimate.value) / _DECISIVE_MARGINS[check.name] if check.estimate else _UNMEASURED
        for check in undecided(checks)
        if check.name in _DECISIVE_MARGINS
    ]
    # Sampling error falls with the root of the rows, and the noise falls faster.
    needed = n_rows * max(shortfalls, default=0) ** 2
    return int(float(f"{max(needed, _LEAST_GROWTH * n_rows):.2g}")) if needed > n_rows > 0 else None


def rounded(check: Check) -> Check:
    """The check with two decimals. Its interval is rounded outward."""
    bar = check.bar and round(check.bar, 2)
    if not check.estimate:
        return check.replace(bar=bar)
    one = check.estimate
    low = math.floor(round(100 * one.low, 6)) / 100
    high = math.ceil(round(100 * one.high, 6)) / 100
    return check.replace(estimate=Estimate(value=round(one.value, 2) + 0.0, low=low, high=high), bar=bar)
