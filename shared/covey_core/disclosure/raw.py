"""Raw figures, and the one function that publishes them."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NoReturn, SupportsIndex

from covey_core.design.study import Study


class Raw(ABC):
    """Figures that come from the rows and are not yet fit to be shown. Each subclass knows what to hide of its own.

    Subclasses are dataclasses with `repr=False`, so that a log line or a pickle cannot carry their content either.
    """

    def __init_subclass__(cls) -> None:
        if not cls.__module__.startswith(f"{__package__}."):
            raise TypeError(f"{cls.__name__} decides what is published, so it belongs in {__package__}")

    def __reduce_ex__(self, protocol: SupportsIndex) -> NoReturn:
        raise TypeError(f"{type(self).__name__} has not been through disclosure, so it cannot be serialised")

    @abstractmethod
    def publish(self, study: Study, notes: list[str]) -> Any:
        """What may be shown under the study's privacy settings. It adds to `notes` what a reader should know."""


# What a task may return. There is no number and no text among these, so a figure cannot pass by its `Raw` class.
RawTree = Raw | None | Sequence["RawTree"] | Mapping[str, "RawTree"]


@dataclass(frozen=True)
class RawResult:
    """What a task's steps return: its result's fields by name, and its notes."""

    figures: Mapping[str, RawTree]
    notes: list[str] = field(default_factory=list)


def disclose(raw: RawResult, study: Study) -> dict[str, Any]:
    """The result's fields with every figure published, and `notes`. Raises TypeError for any that is not `Raw`."""
    if not isinstance(raw, RawResult):
        raise TypeError(f"a task's steps must return a RawResult, not {type(raw).__name__}")
    notes = list(raw.notes)

    def published(tree: object, path: str) -> Any:
        match tree:
            case Raw():
                return tree.publish(study, notes)
            case None:
                return None
            case list() | tuple():
                return [published(branch, path) for branch in tree]
            case dict() if all(isinstance(key, str) for key in tree):
                return {key: published(branch, f"{path}.{key}") for key, branch in tree.items()}
        raise TypeError(f"{path} is a bare {type(tree).__name__}; use a Raw class of {__package__}, such as RawCounts")

    figures = published(raw.figures, "result")
    return {**figures, "notes": notes}
