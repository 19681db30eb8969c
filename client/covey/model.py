"""A finished model, as users hold it."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from covey_core.base.arrays import Floats, Groups, Integers
from covey_core.base.errors import ModelError
from covey_core.base.parsing import read_json
from covey_core.engine.table import Table
from covey_core.study.results import parse_result
from covey_core.tasks.cluster.collapse import collapse
from covey_core.tasks.cluster.other_k import with_k
from covey_core.tasks.cluster.result import ModelFile
from covey_core.tasks.result import ResultFile
from covey_core.tasks.validate.result import ValidationFile

from .files import with_ids
from .result import Result
from .tables.reading import Reading, read_own
from .tables.sources import Source, open_source

# Among so few rows, most of a column can be out of range by chance, and not because its unit is another.
_FEW_PATIENTS = 20


class Model(Result):
    """Clusters, numbered from the largest, and all that is needed to assign new rows to them."""

    file: ModelFile

    def __repr__(self) -> str:
        return f"<covey.Model {self.file.study.name!r}: {len(self.file.clusters)} clusters>"

    @property
    def columns(self) -> list[str]:
        """The features in the study's order. One with levels has a column per level, such as `cp=2`."""
        return self.file.study.columns

    @property
    def centers(self) -> Floats:
        """(clusters, columns), in the data's units. A level's entry is its share; NaN is unknown or hidden."""
        return self.file.centers

    @property
    def sizes(self) -> Integers:
        return np.array([cluster.size for cluster in self.file.clusters])

    @property
    def center_margins(self) -> Floats:
        """Half-widths of 95% intervals around `centers`, for the privacy noise alone."""
        return self.file.center_margins

    @property
    def size_margins(self) -> Floats:
        return np.array([cluster.size_margin for cluster in self.file.clusters])

    @property
    def reproducibility(self) -> Floats:
        """Each cluster's expected Jaccard overlap with its match in a rerun on resampled patients; NaN is unknown.

        It counts the privacy noise too. From 0.75 a cluster can be expected to come back.
        """
        return self.file.reproducibility

    @property
    def replicated(self) -> bool | None:
        """Of a validation: whether the clusters replicate. None if its rows cannot tell, and for any other model."""
        return self.file.replicated if isinstance(self.file, ValidationFile) else None

    @property
    def stabilities(self) -> Floats:
        """Each cluster's separation, 1 − valley / peak of the density at its weakest boundary: 1 is an empty gap."""
        return self.file.stabilities

    @property
    def structured(self) -> bool | None:
        """Whether any valley in the density stands out from chance; None if that was not tested."""
        return self.file.structured

    @property
    def rules(self) -> list[str]:
        """A `modes` model's clusters in words, such as `age >= 60 and lactate < 2.5`; empty for other methods."""
        return self.file.rule.describe(self.file.study)

    def _read(self, data: Source, id_column: str | None = None) -> tuple[Table, Reading]:
        study = self.file.study.replace(describe={})
        source = open_source(data, id_column=id_column, known_names=study.column_names)
        source = replace(source, dataset=source.dataset.replace(person=None))
        values, reading = read_own(source, study, lenient_rows=_FEW_PATIENTS)
        return Table(values, room=0), reading

    def predict(self, data: Source) -> Groups:
        """The cluster of each row of a file or a data frame; -1 is noise, or a row outside the cohort."""
        return self.file.label(self._read(data)[0])

    def assign(self, data: Source, id_column: str | None = None) -> pl.DataFrame:
        """Each row's `cluster`, its `distance` to that centre, and the `margin` by which the next one is further."""
        table, reading = self._read(data, id_column)
        labels = self.file.label(table)
        distance, margin = self.file.distances(table, labels)
        frame = pl.DataFrame({"cluster": labels, "distance": distance, "margin": margin}, nan_to_null=True)
        return with_ids(frame.with_columns(pl.col(pl.Float64).cast(pl.Float32)), reading.ids)

    def with_k(self, k: int) -> "Model":
        """The model of another k, from a study that compared a range. It costs no budget."""
        return Model(with_k(self.file, k))

    def collapse(self, *features: str) -> "Model":
        """An `index` model without these features: clusters that differ only in them become one."""
        return Model(collapse(self.file, features))


def as_result(file: ResultFile) -> Result:
    """The class for users that fits this file: a `Model` if it has clusters."""
    return Model(file) if isinstance(file, ModelFile) else Result(file)


def load_result(path: str | os.PathLike[str]) -> Result:
    """The result of any task, from its JSON file."""
    return as_result(parse_result(read_json(Path(path), ModelError), path))


def load_model(path: str | os.PathLike[str]) -> Model:
    """The model in a `model.json`."""
    result = load_result(path)
    if not isinstance(result, Model):
        raise ModelError(f"{path} is the result of a {result.file.study.method.name!r} study, which has no clusters")
    return result
