"""A validation's notes on how the new rows differ from the frozen ones, whatever its verdict."""

from collections.abc import Iterable, Iterator

import numpy as np

from covey_core.base.arrays import Floats
from covey_core.disclosure.description import Description

from .checks import Measurements, completeness, shifts
from .measuring import FAR
from .reference import Reference
from .verdict import at_least, at_most

LARGE_POPULATION_SHIFT = 0.25  # Derived: the usual bar for this index.
_NOTABLE_SHIFT = 0.3  # In standard deviations. Arbitrary: a little over what is usually called a small difference.
_NOTABLE_GAPS = 3  # Times the bar for completeness, so three quarters of the frozen share. Arbitrary: one site of four.
_LEAST_SHARE = 0.005  # Arbitrary: the population stability index of an empty cluster would be infinite.
_MOST_NAMED = 20


def population_shift(reference: Reference, description: Description) -> float:
    """The population stability index of the clusters' shares and that of the noise. A hidden share adds nothing."""
    pairs = zip(reference.shares, description.shares, strict=True)
    after = np.array([now.value if now else before for before, now in pairs])
    index = _stability_index(np.append(reference.shares, 1 - reference.shares.sum()), np.append(after, 1 - after.sum()))
    return round(index, 3)


def _stability_index(before: Floats, after: Floats) -> float:
    before = before.clip(_LEAST_SHARE)
    after = after.clip(_LEAST_SHARE)
    return float(((after - before) * np.log(after / before)).sum())


def remarks(reference: Reference, new: Measurements, description: Description) -> Iterator[str]:
    """A sentence for each kind of clear difference."""
    pairs = zip(reference.shares, description.shares, strict=True)
    nearest = [min(max(before, now.low), now.high) if now else before for before, now in pairs]
    if _stability_index(reference.shares, np.array(nearest)) > LARGE_POPULATION_SHIFT:
        yield "The case mix is another: the clusters' shares differ much from those of the frozen model."
    further = np.array(description.distances, np.float64) > FAR * reference.distances
    if numbers := ", ".join(map(str, np.flatnonzero(further & (reference.distances > 0)))):
        yield f"The new rows lie clearly further from the centre of cluster {numbers}."
    drifted = (one.subject for one in shifts(reference, new) if at_most(one.estimate, _NOTABLE_SHIFT) == "failed")
    if names := _named(drifted):
        yield f"Within a cluster, these have drifted: {names}."
    rarer = (
        one.subject
        for one in completeness(reference, new)
        if one.bar and at_least(one.estimate, _NOTABLE_GAPS * one.bar) == "failed"
    )
    if names := _named(rarer):
        yield f"These are recorded clearly less often than in the frozen model's rows: {names}."


def _named(features: Iterable[str | None]) -> str:
    return ", ".join(map(repr, list(features)[:_MOST_NAMED]))
