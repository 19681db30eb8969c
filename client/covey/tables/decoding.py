"""Turn a text file's bytes into UTF-8, and find its encoding when its form is settled."""

import codecs
import gzip
import re
import zlib
from collections import Counter
from collections.abc import Generator, Iterable, Iterator
from pathlib import Path

from covey_core.base.errors import DataError

from .cells import WIDE_LETTER
from .limits import refuse_bomb

CHUNK_BYTES = 1 << 24  # Read at a time, so that the memory needed does not grow with the file.
# A table has too little prose to tell one code page from another, so any other is for the operator to state.
_DETECTED = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_NON_ASCII = re.compile(rb"[\x80-\xff]+")
_SAMPLE_BYTES = 1 << 12  # The start of a file, in which a wide encoding shows its zero bytes.
_ENOUGH_LETTERS = 10_000  # Beyond ASCII. By then it is clear which is the commonest.


def raw_chunks(path: Path) -> Iterator[bytes]:
    """The file's bytes, unpacked if it is gzipped."""
    with path.open("rb") as file:
        if path.suffix.lower() != ".gz":
            yield from iter(lambda: file.read(CHUNK_BYTES), b"")
            return
        try:
            with gzip.open(file) as unpacked:
                while chunk := unpacked.read(CHUNK_BYTES):
                    refuse_bomb(path, file.tell(), unpacked.tell())
                    yield chunk
        except (EOFError, zlib.error, gzip.BadGzipFile):
            raise DataError(f"{path} is not a whole gzip file") from None


def utf8_chunks(path: Path, encoding: str) -> Generator[bytes, None, None]:
    """The file as UTF-8. Bytes that are wrong for the encoding spoil only the letter that they stand for."""
    if encoding == "utf-8":  # Cells are decoded one by one, later.
        yield from raw_chunks(path)
        return
    decoder = codecs.getincrementaldecoder(encoding)("replace")
    try:
        for chunk in raw_chunks(path):
            text = WIDE_LETTER + decoder.decode(chunk)  # Or a chunk of nothing but ASCII would be quicker.
            yield text.encode(errors="replace").removeprefix(WIDE_LETTER.encode())
        yield decoder.decode(b"", final=True).encode(errors="replace")
    except UnicodeError:
        raise DataError(f"{path} does not start as {encoding} text does; check the data set's `encoding`") from None


def detect_encoding(chunks: Iterable[bytes]) -> str:
    """The name of the text's encoding, among those that can be told apart without prose."""
    import chardet

    found = chardet.detect(_sample(chunks), include_encodings=_DETECTED, no_match_encoding="cp1252")
    return codecs.lookup(found["encoding"] or "utf-8").name.removesuffix("-sig")


def _sample(chunks: Iterable[bytes]) -> bytes:
    """The bytes that stand for the text: its commonest letters beyond ASCII, so that a stray byte has no say.

    Two-byte and four-byte encodings have zero bytes among them, and are known by their start.
    """
    letters: Counter[bytes] = Counter()
    for number, chunk in enumerate(chunks):
        if number == 0 and b"\0" in chunk[:_SAMPLE_BYTES]:
            return chunk[:_SAMPLE_BYTES]
        if not chunk.isascii():
            letters.update(_NON_ASCII.findall(chunk))
        if letters.total() > _ENOUGH_LETTERS:
            break
    if not letters:
        return b""
    commonest, _ = letters.most_common(1)[0]
    return b" " + commonest + b" "
