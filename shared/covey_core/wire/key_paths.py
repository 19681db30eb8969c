"""A document's schema as a flat set of paths, which two releases can send each other and compare.

privacy.epsilon            a key
features.*.range           a key under a name that the user chooses
scale=none                 a literal value
method(name=plsh)          one of a closed list of tables
method(name=plsh).k        a key of that table

A list adds nothing to the path of its items.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from covey_core.base.documents import Document

_VARIANT = re.compile(r"\((\w+)=([^)]*)\)")
_LAST_STEP = re.compile(r"(\([^)]*\)|=[^()]*|\.?[^.()=]*)$")


def paths_of(document: type[Document], root: str = "") -> set[str]:
    """Every path that a document of this class can have."""
    schema = document.model_json_schema()
    return set(_schema_paths(schema, root, schema.get("$defs", {})))


def _schema_paths(node: dict[str, Any], path: str, definitions: dict[str, Any]) -> Iterator[str]:
    if "$ref" in node:
        node = definitions[node["$ref"].rpartition("/")[2]]
    if closed_list := node.get("discriminator"):
        for tag, reference in closed_list["mapping"].items():
            variant = f"{path}({closed_list['propertyName']}={tag})"
            yield variant
            yield from _schema_paths({"$ref": reference}, variant, definitions)
        return
    literals = [node["const"]] if "const" in node else node.get("enum", [])
    for value in literals:
        yield f"{path}={value}"
    keys = dict(node.get("properties", {}))
    if isinstance(node.get("additionalProperties"), dict):
        keys["*"] = node["additionalProperties"]
    for key, inner in keys.items():
        yield _child(path, key)
        yield from _schema_paths(inner, _child(path, key), definitions)
    alternatives = [*node.get("anyOf", []), *node.get("oneOf", []), *node.get("prefixItems", []), node.get("items")]
    for inner in filter(None, alternatives):
        yield from _schema_paths(inner, path, definitions)


def _child(path: str, key: str) -> str:
    return f"{path}.{key}" if path else key


def parent(path: str) -> str:
    """The path without its last key, value or choice of table; empty at the top."""
    return _LAST_STEP.sub("", path, count=1)


def in_words(path: str) -> str:
    """The path as a study file spells it, such as `method.name = "plsh"`."""
    if path.endswith(")"):
        start, _, choice = path[:-1].rpartition("(")
        path = f"{start}.{choice}"
    key, has_value, value = _VARIANT.sub("", path).partition("=")
    return f'{key} = "{value}"' if has_value else key


class KeyPaths:
    """One release's paths, by which JSON content can be walked."""

    def __init__(self, paths: Iterable[str]) -> None:
        self.paths = frozenset(paths)
        self._parents = {parent(path) for path in self.paths}

    def used_by(self, content: Any, path: str = "") -> Iterator[str]:
        """Those of the paths that the content has, in its own order and with repeats."""
        if path not in self._parents:  # Such as a long list of numbers.
            return
        if isinstance(content, list):
            for item in content:
                yield from self.used_by(item, path)
        elif isinstance(content, dict):
            if variant := self._variant(content, path):
                yield variant
            for key, value in content.items():
                if child := self._known_child(variant or path, key):
                    yield child
                    yield from self.used_by(value, child)
        elif f"{path}={content}" in self.paths:
            yield f"{path}={content}"

    def pruned(self, content: Any, path: str, whole: Collection[str] = ()) -> Any:
        """The content without the keys that have no path. Its top-level keys in `whole` stay as they are."""
        if path not in self._parents:
            return content
        if isinstance(content, list):
            return [self.pruned(item, path) for item in content]
        if not isinstance(content, dict):
            return content
        table = self._variant(content, path) or path
        kept = {}
        for key, value in content.items():
            if key in whole:
                kept[key] = value
            elif child := self._known_child(table, key):
                kept[key] = self.pruned(value, child)
        return kept

    def _variant(self, table: dict[str, Any], path: str) -> str | None:
        """Which of a closed list of tables this is, if there is such a list at this path."""
        candidates = (f"{path}({key}={value})" for key, value in table.items() if isinstance(value, str))
        return next((variant for variant in candidates if variant in self.paths), None)

    def _known_child(self, path: str, key: str) -> str | None:
        candidates = _child(path, "*"), _child(path, key)
        return next((child for child in candidates if child in self.paths), None)
