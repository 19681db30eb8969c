"""A Parquet data set that stays on the workers of the site's Dask cluster: the PLSH paper's MapReduce form.

Workers sum their partitions, the sums are added in a tree, and only the agent's gate releases the total. A lost
partition is read again from its file, and used only if it still has the digest that it had at approval.
"""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from covey.files import write_text
from covey.tables import forms, parquet
from covey.tables.batches import Converter, Tally
from covey.tables.dataset import Dataset
from covey.tables.form import Form
from covey.tables.formats import check_row_count, watching
from covey.tables.reading import Reading, sum_up
from covey_core.base.arrays import Array, Floats, Groups, Integers
from covey_core.base.documents import Document
from covey_core.base.errors import ConfigError, DataError, Refusal
from covey_core.base.extras import import_extra
from covey_core.design.study import Study
from covey_core.engine.answering import answer_exactly
from covey_core.engine.blinding import Blinding
from covey_core.engine.devices import Device, open_table
from covey_core.engine.table import Table
from covey_core.queries.query import Query, merge_answers
from covey_core.study.file import StudyFile
from covey_core.tasks.cluster.result import ModelFile

_FAN_IN = 8
_MANIFEST = "manifest.json"


class _Manifest(Document):
    study: StudyFile
    dataset: Dataset
    partitions: list[parquet.Partition]
    digests: list[str]


class _Rows:
    """A partition on a worker. What its table has derived is left behind if Dask moves it."""

    def __init__(
        self, values: Floats, counted: Array, first_row: int, device: Device, blinding: Blinding | None
    ) -> None:
        self._parts = values, counted, first_row, device, blinding
        self.values = values
        self.blinding = blinding
        self.table = open_table(values, device, counted, first_row, blinding=blinding)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Rows, self._parts

    def __sizeof__(self) -> int:
        return 2 * self.values.nbytes


def _convert(partition: parquet.Partition, converter: Converter) -> tuple[Floats, Tally, str]:
    values, tally = converter.convert(partition.read(converter.form))
    digest = hashlib.sha256(values.data)
    if tally.people is not None:
        digest.update(tally.people.str.join("\0").item().encode())
    return values, tally, digest.hexdigest()


def _inspect(partition: parquet.Partition, converter: Converter) -> tuple[Tally, str]:
    return _convert(partition, converter)[1:]


def _load(
    partition: parquet.Partition,
    converter: Converter,
    digest: str,
    bits: Array,
    first_row: int,
    device: Device,
    blinding: Blinding | None,
) -> _Rows:
    values, _, found = _convert(partition, converter)
    if found != digest:
        raise DataError(f"{partition.file} has changed since the study was approved")
    return _Rows(values, np.unpackbits(bits, count=len(values)).view(bool), first_row, device, blinding)


def _answer(rows: _Rows, queries: list[Query]) -> list[Integers]:
    return answer_exactly(queries, rows.table)


def _label(rows: _Rows, model: ModelFile) -> Groups:
    return model.label(Table(rows.values, room=0, blinding=rows.blinding))


class _Opaque:
    """Keeps Dask from searching a task's argument for tasks."""

    def __init__(self, content: Any) -> None:
        self.content = content


def _call(function: _Opaque, *arguments: Any) -> Any:
    return function.content(*(one.content if isinstance(one, _Opaque) else one for one in arguments))


class _Cluster:
    def __init__(self, address: str) -> None:
        self._distributed = import_extra("distributed", "dask")
        self._address = address
        with self._reachable():
            self.client = self._distributed.Client(address, timeout=10, set_as_default=False)

    @contextmanager
    def _reachable(self) -> Iterator[None]:
        try:
            yield
        except (OSError, self._distributed.client.FutureCancelledError) as error:
            raise ConfigError(f"the Dask cluster at {self._address} failed: {type(error).__name__}") from None

    def submit(self, function: Any, *arguments: Any) -> Any:
        passed = [one if isinstance(one, self._distributed.Future) else _Opaque(one) for one in arguments]
        with self._reachable():
            return self.client.submit(_call, _Opaque(function), *passed, pure=False)

    def gather(self, futures: list[Any]) -> list[Any]:
        with self._reachable():
            return list(self.client.gather(futures))


def _partitions(dataset: Dataset, form: Form) -> list[parquet.Partition]:
    with watching(dataset):
        partitions = parquet.partitions(dataset.path or Path(), form)
    check_row_count(dataset, sum(partition.length for partition in partitions))
    return partitions


def _outline(dataset: Dataset) -> tuple[Form, list[parquet.Partition]]:
    with watching(dataset):
        form = parquet.outline(dataset.path or Path())
    partitions = _partitions(dataset, form)
    return forms.with_types(dataset, form, partitions[0].read(form)), partitions


def _examine(partition: parquet.Partition, dataset: Dataset, form: Form) -> forms.Findings:
    return forms.inspect(dataset, form, partition.read(form))


def settle(dataset: Dataset) -> Dataset:
    """The data set with its form, as `forms.settle` gives it, but found by the workers."""
    cluster = _Cluster(dataset.scheduler or "")
    with cluster.client:
        ((form, partitions),) = cluster.gather([cluster.submit(_outline, dataset)])
        findings = cluster.gather([cluster.submit(_examine, partition, dataset, form) for partition in partitions])
    return forms.conclude(dataset, form, findings)


def survey(dataset: Dataset, study: Study, folder: Path | None = None, *, explain: bool = True) -> Reading:
    """Have the workers read the data set, as `read` does. Given a folder, record there what they saw."""
    if not dataset.settled:
        dataset = settle(dataset)
    converter = Converter(dataset, study, explain=explain)
    cluster = _Cluster(dataset.scheduler or "")
    with cluster.client:
        (partitions,) = cluster.gather([cluster.submit(_partitions, dataset, converter.form)])
        seen = cluster.gather([cluster.submit(_inspect, partition, converter) for partition in partitions])
    reading = sum_up(dataset, study, [tally for tally, _ in seen])
    if folder:
        manifest = _Manifest(study=study, dataset=dataset, partitions=partitions, digests=[one for _, one in seen])
        write_text(folder / _MANIFEST, manifest.model_dump_json())
    return reading


def _merge(queries: list[Query], *answers: list[Integers]) -> list[Integers]:
    return merge_answers(queries, answers)


class DaskRows:
    """The engine of a snapshot whose rows stay on the workers."""

    def __init__(self, folder: Path, counted: Array, device: Device, blinding: Blinding | None) -> None:
        self._manifest = _Manifest.model_validate_json((folder / _MANIFEST).read_bytes())
        self._counted = counted
        self._device = device
        self._blinding = blinding
        self._cluster: _Cluster | None = None
        self._rows: list[Any] = []

    @contextmanager
    def _loaded(self) -> Iterator[_Cluster]:
        try:
            if self._cluster is None:
                self._cluster = _Cluster(self._manifest.dataset.scheduler or "")
                self._rows = list(self._submit_loads(self._cluster))
            yield self._cluster
        except ConfigError:  # The next try connects afresh.
            self.close()
            raise
        except DataError as error:
            raise Refusal("unreadable", str(error)) from None

    def _submit_loads(self, cluster: _Cluster) -> Iterator[Any]:
        manifest = self._manifest
        start = 0
        first_row = 0
        converter = Converter(manifest.dataset, manifest.study, explain=False)
        for partition, digest in zip(manifest.partitions, manifest.digests, strict=True):
            counted = self._counted[start : start + partition.length]
            blinding = self._blinding and self._blinding.for_part(start)
            bits = np.packbits(counted)
            yield cluster.submit(_load, partition, converter, digest, bits, first_row, self._device, blinding)
            start = start + partition.length
            first_row = first_row + int(counted.sum())

    def answer(self, queries: list[Query]) -> list[Integers]:
        with self._loaded() as cluster:
            asked = cluster.submit(list, queries)
            sums = [cluster.submit(_answer, rows, asked) for rows in self._rows]
            while len(sums) > 1:
                sums = [cluster.submit(_merge, asked, *sums[at : at + _FAN_IN]) for at in range(0, len(sums), _FAN_IN)]
            total: list[Integers] = cluster.gather(sums)[0]
            return total

    def label(self, model: ModelFile) -> Groups:
        with self._loaded() as cluster:
            return np.concatenate(cluster.gather([cluster.submit(_label, rows, model) for rows in self._rows]))

    def close(self) -> None:
        if self._cluster:
            self._cluster.client.close()
        self._cluster = None
        self._rows = []
