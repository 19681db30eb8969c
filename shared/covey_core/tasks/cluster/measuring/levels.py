"""The round that counts categorical columns' levels in each cluster."""

import math

import numpy as np

from covey_core.base.arrays import Integers
from covey_core.columns.encoding import FeatureEncoding
from covey_core.disclosure.columns import RawLevels
from covey_core.disclosure.presence import Presence
from covey_core.fitting.profiles import level_depth, level_grid
from covey_core.fitting.steps import Steps
from covey_core.fitting.together import together
from covey_core.queries.statistics import Histograms

from .labelled import LabelledRows
from .signs import Signs


def level_entries(encoding: FeatureEncoding) -> int:
    """The most entries that the categorical columns take in a group's answer."""
    return int((~encoding.numeric).sum()) * ((1 << level_depth(encoding)) + 1)


def measure_levels(encoding: FeatureEncoding, rows: LabelledRows) -> Steps[list[RawLevels]]:
    """Every categorical column. Under noise, two levels take one sign, whose noise is 0.7 of that of two counts."""
    categorical = np.flatnonzero(~encoding.numeric)
    signed = (encoding.n_levels[categorical] == 2) & rows.budget.private
    parts = [
        measure(encoding, features, rows, len(features) / len(categorical))
        for measure, features in ((_by_signs, categorical[signed]), (_by_counts, categorical[~signed]))
        if len(features)
    ]
    results = yield from together(parts)
    return [column for columns in results for column in columns]


def _by_signs(
    encoding: FeatureEncoding, features: Integers, rows: LabelledRows, budget_share: float
) -> Steps[list[RawLevels]]:
    signs = Signs.weighted(np.ones(len(features)), np.ones(1))
    cuts = np.full((1, len(features), 1), 0.5)
    total = yield from rows.ask(signs.statistic(encoding.in_table[features], cuts), budget_share)
    columns = []
    for feature, reading in zip(features.tolist(), signs.readings(total), strict=True):
        half_difference = reading.sums / 2
        contrasts = np.hstack([-half_difference, half_difference])
        presence = reading.presence(rows.sizes)
        columns.append(RawLevels(encoding, feature, presence, contrasts, float(reading.noises[0]) / 2))
    return columns


def _by_counts(
    encoding: FeatureEncoding, features: Integers, rows: LabelledRows, budget_share: float
) -> Steps[list[RawLevels]]:
    grid = level_grid(encoding.in_table[features], level_depth(encoding))
    total = yield from rows.ask(Histograms(grid=grid), budget_share)
    histograms = total.values.reshape(rows.n_clusters, len(features), -1).swapaxes(0, 1)
    columns = []
    for feature, histogram in zip(features.tolist(), histograms, strict=True):
        n_levels = int(encoding.n_levels[feature])
        counts = histogram[:, :n_levels]
        missing = histogram[:, -1]
        presence = Presence.counted(counts.sum(axis=1), missing)
        if total.noise:
            # The counts should add up to the cluster's size, so each takes its part of the difference.
            part = 1 / (n_levels + 1 + (rows.sizes.noise / total.noise) ** 2)
            missing = missing + part * (rows.sizes.rows - counts.sum(axis=1) - missing)
            noise = total.noise * math.sqrt((1 - part) ** 2 + n_levels * part**2)
            presence = Presence(rows.sizes, missing, noise, part)
        contrasts = counts - counts.mean(axis=1, keepdims=True)
        columns.append(RawLevels(encoding, feature, presence, contrasts, total.noise * math.sqrt(1 - 1 / n_levels)))
    return columns
