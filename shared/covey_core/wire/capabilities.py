"""What a release supports, and what a study needs. Both follow from the schemas, so nothing is listed by hand.

A capability is a path (see `key_paths`): of the study file, of a result under its `format`, `query=KIND` for a grouping
or a statistic, or `result_format=N`.
"""

from collections.abc import Collection, Iterator, Sequence
from functools import cache
from importlib.resources import files
from typing import Any

from covey_core.design.study import Study
from covey_core.queries.groupings import GROUPINGS
from covey_core.queries.statistics import STATISTICS
from covey_core.study.file import StudyFile
from covey_core.study.results import RESULT_FORMATS
from covey_core.study.tasks import TASKS
from covey_core.tasks.result import FORMAT_VERSION

from .key_paths import KeyPaths, in_words, parent, paths_of

_QUERY = "query="
_RESULT_FORMAT = "result_format="


@cache
def supported() -> KeyPaths:
    """This release's capabilities."""
    paths = paths_of(StudyFile)
    for task, result_format in zip(TASKS, RESULT_FORMATS, strict=True):
        paths |= paths_of(task.result, result_format)
    paths |= {_QUERY + part.model_fields["kind"].default for part in (*GROUPINGS, *STATISTICS)}
    paths |= {f"{_RESULT_FORMAT}{number}" for number in range(1, FORMAT_VERSION + 1)}
    # A result's `version` is a literal of the newest format, which would look as if older ones had been dropped.
    return KeyPaths(path for path in paths if ".version=" not in path)


@cache
def supported_unreported() -> KeyPaths:
    """The capabilities of 0.1.0, whose agents send no report. Its file was derived from that release, and is final."""
    return KeyPaths((files(__package__) / "capabilities-0.1.0.txt").read_text("utf-8").split())


def needs(study: Study) -> list[str]:
    """The capabilities without which a site could not read the study, or answer its rounds."""
    queries = [_QUERY + kind for kind in sorted(study.method.asks)]
    return [*needs_to_read(study), *queries]


def needs_to_read(study: Study) -> list[str]:
    """The capabilities without which a release could not read the study, and so its result."""
    return list(dict.fromkeys(_paths_in(study.model_dump(mode="json"))))


def _paths_in(study: dict[str, Any]) -> Iterator[str]:
    yield from supported().used_by(study)
    for value in study.get("method", {}).values():
        match value:
            case {"format": str(result_format), "study": dict(inner_study)}:  # Such as a validation's frozen model.
                yield f"{_RESULT_FORMAT}{value.get('version', 1)}"
                yield from supported().used_by(value, result_format)
                yield from _paths_in(inner_study)


def lacking(needed: Sequence[str], available: Collection[str]) -> list[str]:
    """What is needed and not available, in the study file's words. What only follows from the rest is left out."""
    missing = dict.fromkeys(path for path in needed if path not in available)
    causes = [path for path in missing if parent(path) not in missing]
    if any(path.startswith(_RESULT_FORMAT) for path in causes):
        causes = [path for path in causes if not _is_of_a_result(path)]
    in_the_file = [path for path in causes if not path.startswith(_QUERY)]
    return [_explain(path) for path in in_the_file or causes]


def _is_of_a_result(path: str) -> bool:
    return path.partition(".")[0] in RESULT_FORMATS


def _explain(path: str) -> str:
    if path.startswith(_QUERY):
        return f"the query {path.removeprefix(_QUERY)!r}"
    if path.startswith(_RESULT_FORMAT):
        return f"a model in format {path.removeprefix(_RESULT_FORMAT)}"
    if _is_of_a_result(path):
        return f"a model with {in_words(path.partition('.')[2])}"
    return in_words(path)
