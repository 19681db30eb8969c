"""A study works on its rows as they were at approval, whatever happens to the source or the agent.

Each open study has an owner-only folder, with `counted.npy`, any `ids.parquet`, and its engine's own files.
"""

import shutil
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Protocol

import numpy as np
import polars as pl

from covey_core.devices import Device, open_table
from covey_core.kernels.arrays import Array, Groups, Integers
from covey_core.model import ModelFile
from covey_core.queries.query import Query, answer_exactly
from covey_core.queries.table import Table
from covey_core.study import Study

from ..files import replacing
from ..tables.dataset import Dataset
from ..tables.reading import Reading, read
from ..tables.sources import open_source
from . import dask_engine

CACHE_BYTES = 400 << 20  # Per study. Beyond it, blocks are encoded afresh in each round.


class Engine(Protocol):
    def answer(self, queries: list[Query]) -> list[Integers]: ...

    def label(self, model: ModelFile) -> Groups: ...

    def close(self) -> None: ...


class _MappedRows:
    """Rows in a file, which the system pages in and out: a site may be larger than its memory."""

    def __init__(self, folder: Path, counted: Array, device: Device) -> None:
        self._values = np.memmap(folder / "rows", np.float64, "c").reshape(len(counted), -1)
        self._table = open_table(self._values, device, counted, room=CACHE_BYTES)

    def answer(self, queries: list[Query]) -> list[Integers]:
        return answer_exactly(queries, self._table)

    def label(self, model: ModelFile) -> Groups:
        self.close()
        return model.label(Table(self._values, room=0))

    def close(self) -> None:
        self._table = Table(self._values[:0])


class Snapshots:
    def __init__(self, folder: Path, device: Callable[[], Device]) -> None:
        self._folder, self._device = folder, device
        self._engines: dict[str, Engine] = {}

    def take(self, study_id: str, study: Study, dataset: Dataset) -> Reading:
        folder = self._folder / study_id
        self._folder.mkdir(mode=0o700, exist_ok=True)
        try:
            if dataset.engine == "dask":
                reading = dask_engine.survey(dataset, study, folder)
            else:
                with replacing(folder / "rows") as file:
                    reading = read(open_source(dataset), study, lambda values: file.write(values.data))
            if reading.ids is not None:
                with replacing(folder / "ids.parquet") as file:
                    reading.ids.to_frame().write_parquet(file)
            with replacing(folder / "counted.npy") as file:
                np.save(file, reading.counted)
        except BaseException:
            self.delete(study_id)
            raise
        return reading

    def _engine(self, study_id: str) -> Engine:
        if study_id not in self._engines:
            folder = self._folder / study_id
            kind = _MappedRows if (folder / "rows").exists() else dask_engine.DaskRows
            self._engines[study_id] = kind(folder, np.load(folder / "counted.npy"), self._device())
        return self._engines[study_id]

    def exists(self, study_id: str) -> bool:
        return (self._folder / study_id / "counted.npy").exists()

    def answer(self, study_id: str, queries: list[Query]) -> list[Integers]:
        return self._engine(study_id).answer(queries)

    def label(self, study_id: str, model: ModelFile) -> tuple[Groups, pl.Series | None]:
        """Of every row, counted or not, with the site's ids if it keeps any."""
        ids = self._folder / study_id / "ids.parquet"
        return self._engine(study_id).label(model), pl.read_parquet(ids).to_series() if ids.exists() else None

    def delete(self, study_id: str) -> None:
        if engine := self._engines.pop(study_id, None):
            engine.close()
        shutil.rmtree(self._folder / study_id, ignore_errors=True)

    def keep_only(self, study_ids: Collection[str]) -> None:
        """A crash can leave the rows of a study that has ended, or that was never approved."""
        for name in {*self._engines, *(folder.name for folder in self._folder.glob("*"))} - set(study_ids):
            self.delete(name)
