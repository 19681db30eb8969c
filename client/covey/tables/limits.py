"""The largest and strangest source that is read. docs/data.md lists these."""

from covey_core.base.errors import DataError

MAX_TITLE_ROWS = 50  # The header is among the first rows, as far down as a cover note would push it.
MAX_COLUMNS = 20_000  # Above a spreadsheet's 16,384.
MAX_ROW_BYTES = 4 << 20  # 200 bytes for each of the most columns.
MAX_SHEET_CELLS = 25_000_000  # A full-length sheet of two dozen columns, which takes about 3 GB to load.
MAX_SPELLINGS = 8  # Of one column's name in one study. Each multiplies the work and the memory per cell.

BATCH_VALUES = 1 << 22  # 32 MB of numbers. Smaller batches spend their time on calls into polars.
_LEAST_WIDTH = 8  # A narrower table is batched as if it had this many columns, since each row has its own costs.

# Real tables pack 3 to 50 times, and a file made to exhaust memory about 1,000 times.
MAX_PACKING_RATIO = 200
_HARMLESS_BYTES = 64 << 20  # Up to this size, any ratio is allowed.


def refuse_bomb(source: object, packed_bytes: int, unpacked_bytes: int) -> None:
    """Refuse a compressed file that unpacks to far more than any table would."""
    if unpacked_bytes > max(_HARMLESS_BYTES, MAX_PACKING_RATIO * packed_bytes):
        raise DataError(
            f"{source} unpacks to more than {MAX_PACKING_RATIO} times its size, which is the limit; "
            "if it is a real table, save it as plain CSV"
        )


def rows_per_batch(n_columns: int) -> int:
    """The length of a batch. It follows the table, not the study, which could otherwise probe the number of rows."""
    return max(1, BATCH_VALUES // max(n_columns, _LEAST_WIDTH))
