"""The frozen model as a validation measures against it: in standard deviations, and with its own uncertainty."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from covey_core.base.arrays import Array, Floats, Integers
from covey_core.base.limits import MAX_MAGNITUDE
from covey_core.columns.encoding import FeatureEncoding
from covey_core.disclosure.shifts import GroupMeans
from covey_core.disclosure.significance import Z
from covey_core.fitting.columns.support import is_only_zero
from covey_core.kernels.cpu.tiles import COORDINATE_LIMIT
from covey_core.queries.groupings import Nearest, Regions
from covey_core.queries.space import Space
from covey_core.tasks.cluster.result import ModelFile

from .estimates import Figures

# A feature with levels counts as having at least this variance, which two levels have at a share of 10%.
# Arbitrary: less gives rare levels more say, and their few rows more noise.
_LEAST_LEVELS_VARIANCE = 0.18
# Of a column's variance, at least this share is taken to lie within the clusters. Arbitrary: it is found by a
# subtraction, which the error of a private scale can take to 0.
_LEAST_WITHIN = 0.1
# In standard deviations. Arbitrary: a cluster that is one pile of values would make any shift look huge.
_TIGHTEST_CLUSTER = 0.25
_CONSTANT = 1e-7  # Derived: a deviation of this share of the mean is what rounding to float32 leaves of a constant.
_LEAST_RECORDED = 0.02  # Derived: a missing share is published in whole percents.
_ROUGH_MISSING_ERROR = 0.1  # Arbitrary: the standard error of a rough model's missing shares, which have no interval.


def is_rough(model: ModelFile) -> bool:
    """Whether it is a private model of Covey 0.1.0, whose scales and missing shares can be far off."""
    return model.study.private and model.made_by is None


def lacks_deviations(model: ModelFile) -> bool:
    """Whether its scales do not tell its columns' standard deviations."""
    return model.study.scale != "standard" or is_rough(model)


@dataclass(frozen=True)
class Reference:
    """A frozen model's figures, on a scale on which every feature has a variance of 1 and a mean of 0.

    Arrays are (clusters, study columns) or per study column, and NaN where the model has no figure.
    """

    model: ModelFile
    new_deviations: Floats | None  # Those of the new rows, for a model that `lacks_deviations`.

    @cached_property
    def encoding(self) -> FeatureEncoding:
        return self.model.study.encoding

    @cached_property
    def sizes(self) -> Floats:
        return np.array([cluster.size for cluster in self.model.clusters], np.float64).clip(1)

    @cached_property
    def shares(self) -> Floats:
        """Each cluster's share of all rows, those in no cluster included."""
        shares: Floats = self.sizes / (self.sizes.sum() + (self.model.unclustered or 0))
        return shares

    @cached_property
    def centers(self) -> Floats:
        """After the features' transforms, but not scaled."""
        return self.encoding.from_data_units(self.model.centers)

    @cached_property
    def origin(self) -> Floats:
        return self._mean_over_clusters(self.centers)

    @cached_property
    def scale(self) -> Floats:
        """What turns a difference into standard deviations. NaN for a column that the model does not use."""
        of_levels = self.per_feature(self._level_variances).clip(_LEAST_LEVELS_VARIANCE)[self.encoding.feature_of]
        deviations = np.where(self.encoding.level_of < 0, self._deviations, np.sqrt(of_levels))
        return 1 / np.where(self.counts_in_model & (deviations > 0), deviations.clip(1e-99), np.nan)

    @cached_property
    def counts_in_model(self) -> Array:
        """Per study column, whether the model has centres in it, and its rule does not clip it to 0."""
        flat = np.zeros(len(self.model_scale), bool)
        grouping, _ = self.model.rule.grouping(self.model.study)
        if isinstance(grouping, Nearest | Regions):
            space = grouping.space
            numeric = space.levels < 0
            columns = self.encoding.starts[space.columns[numeric]]
            flat[columns] = list(map(is_only_zero, space.low[numeric], space.high[numeric]))
        counts: Array = ~np.isnan(self.model_scale) & ~np.isnan(self.centers).all(axis=0) & ~flat
        return counts

    @cached_property
    def model_scale(self) -> Floats:
        return np.array(self.model.scale, np.float64)

    @cached_property
    def used(self) -> Integers:
        """The study columns that can be compared."""
        return np.flatnonzero(~np.isnan(self.scale))

    @cached_property
    def points(self) -> Floats:
        points: Floats = ((self.centers - self.origin) * self.scale).clip(-COORDINATE_LIMIT, COORDINATE_LIMIT)
        return points

    @cached_property
    def within(self) -> Floats:
        """About each column's variance within each cluster."""
        of_levels = self._level_variances.clip(_LEAST_LEVELS_VARIANCE / 20) * self.scale**2
        overall = np.where(self.encoding.level_of < 0, 1.0, of_levels)
        pooled = np.maximum(overall - self._mean_over_clusters(self.points**2), _LEAST_WITHIN * overall)
        within: Floats = np.minimum(pooled, (2 * self.yardsticks) ** 2)
        return within

    @cached_property
    def yardsticks(self) -> Floats:
        """The unit of a shift: a standard deviation, or less for a cluster whose rows lie closer to its centre."""
        reach = self.distances[:, None] / self.model_scale * self.scale
        yardsticks: Floats = np.fmin(reach, 1).clip(_TIGHTEST_CLUSTER)
        return yardsticks

    @cached_property
    def distances(self) -> Floats:
        """Per cluster, the median distance from a row to the centre, on the model's own scale."""
        description = self.model.description
        return np.array(description.distances if description else [None] * len(self.sizes), np.float64)

    @cached_property
    def recorded(self) -> Floats:
        """(clusters, features): the share of the rows that have a value."""
        columns = self.model.description.columns if self.model.description else []
        missing = {column.name: [summary.missing for summary in column.clusters] for column in columns}
        unknown = [None] * len(self.sizes)
        return 1 - np.array([missing.get(name, unknown) for name in self.encoding.names], np.float64).T

    @cached_property
    def recorded_overall(self) -> Floats:
        overall = self._mean_over_clusters(self.recorded).clip(_LEAST_RECORDED)
        return np.where(np.isnan(self.recorded).all(axis=0), np.nan, overall)

    @cached_property
    def recorded_errors(self) -> Floats:
        """Per feature, the standard error of `recorded_overall`; 0 where that is not known."""
        columns = self.model.description.columns if self.model.description else []
        overall = {column.name: column.overall.missing_share for column in columns if column.overall}
        errors = Figures.of([overall.get(name) for name in self.encoding.names]).errors
        errors = np.nan_to_num(errors, nan=_ROUGH_MISSING_ERROR if is_rough(self.model) else 0)
        return np.where(np.isnan(self.recorded_overall), 0, errors)

    @cached_property
    def recorded_pattern(self) -> Floats:
        """(clusters, study columns): how much more often than overall a value is recorded; 1 if that is not known."""
        pattern = self.recorded.clip(_LEAST_RECORDED) / self.recorded_overall
        by_column: Floats = np.nan_to_num(pattern, nan=1)[:, self.encoding.feature_of]
        return by_column

    @cached_property
    def frozen(self) -> Figures:
        """The centres. Their errors count the noise and the sampling of the rows that they were made from."""
        return Figures(self.points, np.sqrt(self.noise**2 + self.within / self.observed))

    @cached_property
    def noise(self) -> Floats:
        """The standard deviation of the privacy noise in the centres."""
        ends = self.encoding.from_data_units(self.model.centers + np.nan_to_num(self.model.center_margins))
        noise: Floats = (ends - self.centers) / Z * self.scale
        return noise

    @cached_property
    def observed(self) -> Floats:
        """About how many values lie behind each centre's coordinate."""
        recorded = np.nan_to_num(self.recorded_overall, nan=1)[self.encoding.feature_of] * self.recorded_pattern
        observed: Floats = (self.sizes[:, None] * recorded).clip(1)
        return observed

    @cached_property
    def redundancy(self) -> Floats:
        """Per column, the factor on a variance that allows for a feature's shares adding up to 1."""
        n_levels = self.encoding.n_levels[self.encoding.feature_of]
        return np.where(n_levels > 0, n_levels / (n_levels - 1).clip(1), 1.0)

    def standardised(self, groups: GroupMeans) -> Figures:
        """The clusters' means among new rows, on this scale. Their errors count the noise and sampling."""
        errors = np.sqrt((groups.errors * self.scale) ** 2 + self.within / groups.observed.clip(1))
        return Figures((groups.means - self.origin) * self.scale, errors)

    def space(self, columns: Integers) -> Space:
        """The space of these study columns on this scale. It leaves missing values out."""
        far = np.full(len(columns), MAX_MAGNITUDE)
        space = Space.over(self.model.study, columns, -far, far, self.origin[columns], self.scale[columns])
        return space.replace(skip_missing=True)

    def per_feature(self, by_column: Floats) -> Floats:
        """The sums over each feature's columns, along the last axis. NaN counts as 0."""
        return np.add.reduceat(np.nan_to_num(by_column), self.encoding.starts, axis=-1)

    @property
    def _level_variances(self) -> Floats:
        shares = self.origin.clip(0, 1)
        variances: Floats = shares * (1 - shares)
        return variances

    @property
    def _deviations(self) -> Floats:
        """The numeric columns' standard deviations."""
        if self.new_deviations is not None:  # New rows that lack a cluster vary less than the model's did.
            between = np.sqrt(self._mean_over_clusters((self.centers - self.origin) ** 2))
            deviations = np.fmax(self.new_deviations, between)
            return np.where(deviations > _CONSTANT * abs(self.origin), deviations, np.nan)
        weights = np.array([feature.weight for feature in self.encoding.features])[self.encoding.feature_of]
        return np.sqrt(weights if self.model.rule.uses_distances else 1.0) / self.model_scale

    def _mean_over_clusters(self, figures: Floats) -> Floats:
        weights = np.where(np.isnan(figures), 0, self.sizes[:, None])
        means: Floats = np.nansum(figures * weights, axis=0) / weights.sum(axis=0).clip(1)
        return means
