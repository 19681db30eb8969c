"""The one way in for TOML and for JSON. Text past the limits is refused by a quick scan, before any parser sees it.

Each function raises `error` with a message that starts with `source`, the name by which the user knows the text.
"""

import json
import re
import tomllib
from collections.abc import Mapping
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np

from .errors import CoveyError
from .limits import (
    MAX_JSON_BYTES,
    MAX_JSON_CONTAINERS,
    MAX_JSON_VALUES,
    MAX_KEY_PARTS,
    MAX_NESTING,
    MAX_TOML_BYTES,
    MAX_TOML_ITEMS,
)

_TOO_DEEP = f"is nested more than {MAX_NESTING} levels deep"

# No pattern can fail once it has begun, not even in an unfinished string, so the scan never goes back.
_TOML_STRING_OR_COMMENT = re.compile(
    r'''
      """ (?: [^"\\]++ | \\.? | "(?!"") )*+ "{0,5}
    | \'\'\' (?: [^']++ | '(?!'') )*+ '{0,5}
    | " (?: [^"\\\n]++ | \\.? )*+ "?
    | ' [^'\n]*+ '?
    | \# [^\n]*+
    ''',
    re.VERBOSE | re.DOTALL,
)
_NOT_TOML_PUNCTUATION = re.compile(r"[^\[\]{}=,.\n]+")
_NOT_JSON_PUNCTUATION = bytes(set(range(256)) - set(b'[]{},"'))
_SCANNED_BYTES = 1 << 20  # At a time, which bounds the scan's memory and lets it stop early.


def read_toml(path: Path, error: type[CoveyError]) -> dict[str, Any]:
    """The content of a TOML file in UTF-8."""
    content = _read_bytes(path, MAX_TOML_BYTES, error)
    try:
        text = content.decode()
    except UnicodeDecodeError as failure:
        raise error(f"{path} is not TOML in UTF-8: {failure}") from None
    return parse_toml(text, path, error)


def parse_toml(text: str, source: object, error: type[CoveyError]) -> dict[str, Any]:
    """The content of TOML text."""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")  # As a file opened as text reads.
    if problem := _toml_excess(text):
        raise error(f"{source} {problem}")
    try:
        content = tomllib.loads(text)
    except ValueError as failure:
        raise error(f"{source} is not TOML in UTF-8: {failure}") from None
    check_nesting(content, source, error)  # Dotted keys add levels without brackets.
    return content


def read_json(path: Path, error: type[CoveyError]) -> Any:
    """The content of a JSON file."""
    return parse_json(_read_bytes(path, MAX_JSON_BYTES, error), path, error)


def parse_json(content: bytes, source: object, error: type[CoveyError]) -> Any:
    """The content of JSON text."""
    check_json(content, source, error)
    try:
        return json.loads(content)
    except ValueError as failure:
        raise error(f"{source} is not JSON: {failure}") from None


def check_json(content: bytes, source: object, error: type[CoveyError]) -> None:
    """Refuse JSON text that is past the limits. This is for callers that have a parser of their own."""
    if problem := _json_excess(content):
        raise error(f"{source} {problem}")


def check_nesting(content: Any, source: object, error: type[CoveyError]) -> None:
    """Refuse Python values that are nested too deeply, or that hold themselves."""
    values = [content]  # All those at one depth.
    for _ in range(MAX_NESTING + 1):
        containers = {id(one): one for one in values if isinstance(one, Mapping | list | tuple)}
        if not containers:
            return
        values = []
        for container in containers.values():
            values.extend(container.values() if isinstance(container, Mapping) else container)
    raise error(f"{source} {_TOO_DEEP}")


def _read_bytes(path: Path, limit: int, error: type[CoveyError]) -> bytes:
    """A file's bytes. It is read no further than the limit, since a pipe or a device has no size to check."""
    try:
        with path.open("rb") as file:
            too_large = path.stat().st_size > limit
            content = b"" if too_large else file.read(limit + 1)
    except OSError as failure:
        raise error(f"cannot read {path}: {failure.strerror}") from None
    if too_large or len(content) > limit:
        raise error(f"{path} {_too_large(limit)}")
    return content


def _too_large(limit: int) -> str:
    return f"is larger than {limit >> 20} MB"


def _toml_excess(text: str) -> str | None:
    """Which limit the text is past, if any."""
    if len(text) > MAX_TOML_BYTES:
        return _too_large(MAX_TOML_BYTES)
    outside_strings = _TOML_STRING_OR_COMMENT.sub("", text)
    punctuation = _NOT_TOML_PUNCTUATION.sub("", outside_strings)
    if "." * MAX_KEY_PARTS in punctuation:
        return f"has a dotted key of more than {MAX_KEY_PARTS} parts"
    changes = (1 if bracket[0] in "[{" else -1 for bracket in re.finditer(r"[\[\]{}]", punctuation))
    if any(depth > MAX_NESTING for depth in accumulate(changes)):
        return _TOO_DEEP
    if sum(map(punctuation.count, "=,.[{")) > MAX_TOML_ITEMS:
        return f"has more than {MAX_TOML_ITEMS:,} keys and values"
    return None


def _json_excess(content: bytes) -> str | None:
    """Which limit the text is past, if any."""
    if len(content) > MAX_JSON_BYTES:
        return _too_large(MAX_JSON_BYTES)
    encoding = json.detect_encoding(content)
    if not encoding.startswith("utf-8"):  # The parser takes UTF-16 too, in which a byte is not a character.
        content = content.decode(encoding, "replace").encode()
    content = content.replace(b"\\\\", b"").replace(b'\\"', b"")  # Now every quote starts or ends a string.
    n_quotes = depth = n_containers = n_commas = 0
    for start in range(0, len(content), _SCANNED_BYTES):
        piece = content[start : start + _SCANNED_BYTES]
        punctuation = np.frombuffer(piece.translate(None, _NOT_JSON_PUNCTUATION), np.uint8)
        quotes = punctuation == ord('"')
        outside_strings = punctuation[(n_quotes + quotes.cumsum()) % 2 == 0]
        opening = (outside_strings == ord("[")) | (outside_strings == ord("{"))
        closing = (outside_strings == ord("]")) | (outside_strings == ord("}"))
        if depth + (opening.cumsum() - closing.cumsum()).max(initial=0) > MAX_NESTING:
            return _TOO_DEEP
        n_quotes += int(quotes.sum())
        depth += int(opening.sum() - closing.sum())
        n_containers += int(opening.sum())
        n_commas += int((outside_strings == ord(",")).sum())
        if n_containers > MAX_JSON_CONTAINERS:
            return f"has more than {MAX_JSON_CONTAINERS:,} lists and objects"
        if n_commas >= MAX_JSON_VALUES:
            return f"has more than {MAX_JSON_VALUES:,} values"
    return None
