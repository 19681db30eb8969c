"""The `index` method as an estimator."""

from typing import Any, Self

from sklearn.utils.validation import check_is_fitted

from covey.model import Model
from covey_core.base.arrays import Array, Groups
from covey_core.engine.devices import Device

from .base import Clusterer
from .reservoir import Reservoir


class IndexClustering(Clusterer):
    """Index Clustering: finds the clusters that gaps in single columns set apart, and calls the rest noise.

    Parameters are those of a study's `index` method, and None derives one from the data. `partial_fit` keeps a
    uniform sample of at most `stream_values` values, so a stream within that size gives what `fit` gives.

    After fitting: `labels_` (of the last rows given), `cluster_centers_` and `model_`.
    """

    def __init__(
        self,
        depth: int | None = None,
        min_density: float | None = None,
        min_cluster_size: int | None = None,
        tolerance: int | None = None,
        stream_values: int = 2**24,
        device: Device = "auto",
    ) -> None:
        self.depth = depth
        self.min_density = min_density
        self.min_cluster_size = min_cluster_size
        self.tolerance = tolerance
        self.stream_values = stream_values
        self.device = device

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the clusters of X, which is (n_samples, n_features), and start a new stream with it. `y` is ignored."""
        rows = self._validated(X, reset=True)
        table = self._table(rows)
        self._model: Model | None = self._run(table, self._method())
        self._labels: Groups | None = self._model.file.label(table)
        self._start_stream(rows)
        return self

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Take in more rows. The clusters are worked out when they are next used."""
        started = hasattr(self, "_sample")
        self._last_rows = self._validated(X, reset=not started).copy()
        if started:
            self._sample.add(self._last_rows)
        else:
            self._start_stream(self._last_rows)
        self._model = None
        self._labels = None
        return self

    @property
    def model_(self) -> Model:  # type: ignore[override]
        """The model of all the rows so far."""
        check_is_fitted(self)
        if self._model is None:
            self._model = self._model_of_stream()
        return self._model

    @property
    def labels_(self) -> Groups:
        """The cluster of each of the last rows given; -1 is noise."""
        check_is_fitted(self)
        if self._labels is None:
            self._labels = self.model_.file.label(self._table(self._last_rows))
        return self._labels

    def _start_stream(self, rows: Array) -> None:
        self._sample = Reservoir(self.stream_values // self.n_features_in_, rows)

    def _model_of_stream(self) -> Model:
        """The model of the stream's sample, with its sizes scaled up to the whole stream."""
        share_kept = len(self._sample.rows) / self._sample.n_seen
        file = self._run(self._table(self._sample.rows), self._method(share_kept)).file
        clusters = [cluster.replace(size=round(cluster.size / share_kept)) for cluster in file.clusters]
        unclustered = round((file.unclustered or 0) / share_kept)
        return Model(file.replace(clusters=clusters, unclustered=unclustered))

    def _method(self, share_kept: float = 1.0) -> dict[str, Any]:
        """The study's `[method]` table, with numbers of rows scaled down to a sample of this proportion."""
        min_density = self.min_density
        if min_density:
            min_density = min_density * share_kept
        min_cluster_size = self.min_cluster_size
        if min_cluster_size:
            min_cluster_size = max(1, round(min_cluster_size * share_kept))
        return {
            "name": "index",
            "depth": self.depth,
            "min_density": min_density,
            "min_cluster_size": min_cluster_size,
            "tolerance": self.tolerance,
        }
