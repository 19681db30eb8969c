"""The base of everything that Covey reads from a user, a file or another party."""

import hashlib
import operator
from collections.abc import Sequence
from functools import cached_property, reduce
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, GetPydanticSchema, TypeAdapter, ValidationError

from .errors import ConfigError, CoveyError, explain_invalid
from .parsing import read_toml


def _printable(text: str) -> str:
    if not text.isprintable() or not text.strip():
        raise ValueError("must be printable text")
    return text


# Names reach terminals and logs, where control characters could forge a line.
Name = Annotated[str, Field(min_length=1, max_length=200), AfterValidator(_printable)]


def check_name(name: str) -> None:
    """Raise ConfigError unless it is a valid `Name`."""
    try:
        TypeAdapter(Name).validate_python(name)
    except ValidationError as invalid:
        raise ConfigError(f"{name!r} cannot be a name: {explain_invalid(invalid.errors())}") from None


def one_of(classes: Sequence[type["Document"]], key: str) -> GetPydanticSchema:
    """An annotation for a field that holds one of a closed list of classes, which differ in their `key`."""
    for one in classes:
        if unset := sorted(name for name in one.__class_vars__ if not hasattr(one, name)):
            raise TypeError(f"{one.__name__} must set {' and '.join(unset)}; its base class says what that is")
    listed = Annotated[reduce(operator.or_, classes), Field(discriminator=key)]  # type: ignore[valid-type]
    return GetPydanticSchema(lambda _, handler: handler(listed))


def added_later(default: Any) -> Any:
    """The default of a key that an earlier release did not have, as in `unit: Name | None = added_later(None)`.

    The key is left out of the JSON while it has this value. So a document that does not use it keeps its digest, and
    the earlier release can still read it.
    """

    def is_default(value: Any) -> bool:
        return value is None if default is None else bool(value == default)  # `==` on an array gives no single truth.

    return Field(default=default, exclude_if=is_default)


class Document(BaseModel):
    """Immutable, with no unknown keys and no non-finite numbers."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @cached_property
    def digest(self) -> str:
        """The SHA-256 of its JSON."""
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()

    def replace(self, **changes: Any) -> Self:
        """A validated copy with other values."""
        return type(self)(**{name: getattr(self, name) for name in type(self).model_fields} | changes)

    @classmethod
    def parse(cls, content: Any, source: object, error: type[CoveyError], context: object = None) -> Self:
        """The document with this content. Raises `error` with a message that starts with `source`."""
        try:
            return cls.model_validate(content, context=context)
        except ValidationError as invalid:
            raise error(f"{source}: {explain_invalid(invalid.errors())}") from None

    @classmethod
    def read_toml(cls, path: Path, error: type[CoveyError]) -> Self:
        """The document in a TOML file."""
        return cls.parse(read_toml(path, error), path, error)


class TolerantDocument(Document):
    """A message that only informs, so a later release's keys are ignored. Nothing that a site approves is one."""

    model_config = ConfigDict(extra="ignore")


def require(condition: object, problem: str) -> None:
    """Raise ValueError unless the condition holds. In a validator, pydantic then names the key."""
    if not condition:
        raise ValueError(problem)
