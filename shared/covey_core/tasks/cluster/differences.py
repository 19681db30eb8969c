"""How far apart clusters lie in each column, in standard deviations of all rows. It uses published figures only."""

import math
from dataclasses import dataclass

import numpy as np

from covey_core.base.arrays import Floats
from covey_core.disclosure.description import Column, Estimate
from covey_core.disclosure.significance import Z, significance
from covey_core.disclosure.values import transformed

from .result import ModelFile

_QUARTILES_APART = 1.35  # Derived: in standard deviations of normal values.
# Arbitrary: in standard deviations. With a wider margin a figure is mostly noise, and is not shown.
_WIDEST_CENTER_MARGIN = 0.5
_WIDEST_DIFFERENCE_MARGIN = 1.0


@dataclass(frozen=True)
class Difference:
    """The largest difference between two clusters, in standard deviations."""

    size: float
    margin: float  # At 95%, for having taken the largest of all pairs too.


def standardised_centers(model: ModelFile) -> Floats:
    """Each centre's distance from the mean of all rows, in their standard deviations. NaN is unknown or noise."""
    encoding = model.study.encoding
    described = {column.name: column for column in model.description.columns} if model.description else {}
    centers = encoding.from_data_units(model.centers)
    n_values = np.column_stack([_n_values(model, described.get(name)) for name in encoding.names])
    weights = _weights(centers, n_values[:, encoding.feature_of])
    mean = np.nansum(centers * weights, axis=0)
    between = np.nansum((centers - mean) ** 2 * weights, axis=0)
    deviations = np.sqrt((mean * (1 - mean)).clip(1e-300))
    for feature in np.flatnonzero(encoding.numeric):
        name = encoding.names[feature]
        start = encoding.starts[feature]
        deviations[start] = _deviation(model, name, described.get(name), model.scale[start], between[start])
    margins = encoding.from_data_units(model.centers + model.center_margins) - centers
    centers = np.where(margins > _WIDEST_CENTER_MARGIN * deviations, np.nan, centers)
    mean = np.nansum(centers * _weights(centers, n_values[:, encoding.feature_of]), axis=0)
    standardised: Floats = (centers - mean) / deviations
    return standardised


def _weights(centers: Floats, n_values: Floats) -> Floats:
    """Each known centre's part in the mean of its column."""
    weights = np.where(np.isnan(centers), 0.0, n_values + 1e-9)
    parts: Floats = weights / weights.sum(axis=0).clip(1e-30)
    return parts


def difference_of_centers(model: ModelFile, column: Column, centers: Floats, margins: Floats) -> Difference | None:
    """The difference in a numeric feature's centres. Those and their margins are in the data's units."""
    if not column.deviation:
        return None
    transform = model.study.features[column.name].transform
    means = transformed(transform, centers)
    noise = (transformed(transform, centers + margins) - means) / Z / column.deviation
    errors = np.sqrt(noise**2 + 1 / _n_values(model, column).clip(1))
    return _largest(means / column.deviation, errors, column.deviation_error or 0)


def difference_of_values(model: ModelFile, column: Column, estimates: list[Estimate | None]) -> Difference | None:
    """The difference in a numeric column's means or medians."""
    if not column.deviation:
        return None
    spans = transformed(model.study.all_features[column.name].transform, _spans(estimates))
    return _of_spans(spans / column.deviation, column.deviation_error or 0)


def difference_of_shares(estimates: list[Estimate | None], overall: Estimate | None) -> Difference | None:
    """The difference in a level's shares."""
    if not overall or not 0 < overall.value < 1:
        return None
    return _of_spans(_spans(estimates) / math.sqrt(overall.value * (1 - overall.value)), 0)


def _spans(estimates: list[Estimate | None]) -> Floats:
    return np.array([(one.value, one.low, one.high) if one else (np.nan,) * 3 for one in estimates]).T


def _of_spans(spans: Floats, unit_error: float) -> Difference | None:
    values, low, high = spans
    return _largest(values, np.maximum(values - low, high - values) / Z, unit_error)


def _largest(values: Floats, errors: Floats, unit_error: float) -> Difference | None:
    """The range of the known values, unless it is mostly noise. `unit_error` is their unit's, relative."""
    known = np.isfinite(values) & np.isfinite(errors)
    if (n_known := int(known.sum())) < 2:
        return None
    values, errors = values[known], errors[known]
    z = significance(n_known * (n_known - 1), 0.05)
    size = float(np.ptp(values))
    margin = z * math.hypot(errors[values.argmin()], errors[values.argmax()])
    if margin > _WIDEST_DIFFERENCE_MARGIN:
        return None
    return Difference(size, math.hypot(margin, Z * unit_error * size))


def _n_values(model: ModelFile, column: Column | None) -> Floats:
    """About how many of each cluster's rows have a value."""
    sizes = np.array([cluster.size for cluster in model.clusters], np.float64)
    return sizes * [1 - (one.missing or 0) for one in column.clusters] if column else sizes


def _deviation(model: ModelFile, name: str, column: Column | None, scale: float | None, between: float) -> float:
    """A numeric feature's standard deviation, from the best that the model has of it; NaN if it has nothing."""
    feature = model.study.features[name]
    if column and column.deviation:
        return column.deviation
    if scale and model.study.scale == "standard":
        return (math.sqrt(feature.weight) if model.rule.uses_distances else 1) / scale
    if not column:
        return math.nan
    # A hidden quartile makes this NaN, since the others' spread says nothing about that cluster's.
    first, _, third = transformed(feature.transform, np.array([one.quartiles for one in column.clusters], float)).T
    return math.sqrt(between + np.mean((third - first) ** 2) / _QUARTILES_APART**2) or math.nan
