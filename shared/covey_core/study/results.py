"""Reading a result's file, whichever task made it."""

from typing import Any

from covey_core.base.errors import CoveyError, ModelError
from covey_core.base.parsing import parse_json
from covey_core.sections.parts import Contents
from covey_core.tasks.result import FORMAT_VERSION, ResultFile

from .file import StudyFile
from .tasks import SETTINGS, TASKS, task_named

RESULT_FORMATS = [task.result.model_fields["format"].default for task in TASKS]


def parse_result(content: Any, source: object, error: type[CoveyError] = ModelError) -> ResultFile:
    """The result with this content, as its task's class. Raises `error` with a message that starts with `source`."""
    if not isinstance(content, dict) or content.get("format") not in RESULT_FORMATS:
        raise error(f"{source} is not a Covey model or result")
    match content:
        case {"version": int(version)} if version > FORMAT_VERSION:
            raise error(f"{source} was written by a newer Covey (format {version}); upgrade")
        case {"study": {"method": {"name": str(name)}}}:
            if name not in SETTINGS:
                raise error(f"{source} is of a task that this Covey does not know, {name!r}; upgrade")
            return task_named(name).result.parse(content, source, error, context=StudyFile)
    raise error(f"{source}: study.method.name is missing")


def result_from_json(text: str | bytes, source: object, error: type[CoveyError] = ModelError) -> ResultFile:
    """The same, from JSON text."""
    content = parse_json(text.encode() if isinstance(text, str) else text, source, error)
    return parse_result(content, source, error)


def contents_of(result: ResultFile) -> Contents:
    """What the result's task says about it."""
    return task_named(result.study.method.name).contents(result)
