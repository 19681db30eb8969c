"""Parquet: one file, or a folder of them. It is read in partitions of bounded size."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from covey_core.errors import DataError

from .columns import BATCH_VALUES, Cells, Wanted, positions

SUFFIXES = (".parquet", ".pq", ".parq")


@dataclass(frozen=True)
class Partition:
    file: Path
    in_folder: bool  # Then folders such as `ward=icu` are columns too.
    start: int = 0
    length: int = 0

    def _scan(self) -> pl.LazyFrame:
        return pl.scan_parquet(self.file, glob=False, hive_partitioning=self.in_folder)

    def count_rows(self) -> int:
        self.file.open("rb").close()  # For the system's own message.
        try:
            return int(self._scan().select(pl.len()).collect().item())
        except pl.exceptions.PolarsError:
            raise DataError(f"{self.file} is not a whole Parquet file") from None

    def read(self, wanted: Wanted) -> Cells:
        try:
            scan = self._scan()
            found = positions(self.file, scan.collect_schema().names(), wanted)
            chosen = [pl.nth(position).alias(name) for name, position in found.items()]
            frame = scan.slice(self.start, self.length).select(chosen).collect()
        except pl.exceptions.PolarsError:
            raise DataError(f"{self.file} is not a whole Parquet file") from None
        places = range(self.start + 1, self.start + self.length + 1)
        return Cells(frame.to_dict(), places, f"{self.file.name}, row" if self.in_folder else "row")


def partitions(path: Path, n_columns: int) -> list[Partition]:
    """In the order of the files' paths. Names that start with `_` or `.` are other programs' bookkeeping."""
    files, step = [path], max(1, BATCH_VALUES // max(n_columns, 8))
    if in_folder := path.is_dir():
        visible = (one for one in path.rglob("*") if not any(part[0] in "._" for part in one.relative_to(path).parts))
        files = sorted(one for one in visible if one.suffix.lower() in SUFFIXES and one.is_file())
        if not files:
            raise DataError(f"{path} is a folder without Parquet files")
    counts = [(file, Partition(file, in_folder).count_rows()) for file in files]
    return [Partition(file, in_folder, at, min(step, n - at)) for file, n in counts for at in range(0, n, step)]
