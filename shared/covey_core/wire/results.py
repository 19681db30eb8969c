"""A result between releases: what describes it may be left out, and what labels rows never is."""

import json
from typing import Any

from covey_core.base.errors import CoordinatorError, NotUnderstood
from covey_core.base.parsing import parse_json
from covey_core.study.file import StudyFile
from covey_core.study.results import RESULT_FORMATS, parse_result
from covey_core.tasks.result import FORMAT_VERSION, ResultFile

from .capabilities import lacking, needs_to_read, supported, supported_unreported

UNREPORTED_FORMAT = 2  # The newest that 0.1.0 reads.
_NEVER_PRUNED = "study", "rule"  # They decide a row's label, so a key that is unknown there must stop the reader.
_PRUNED_NOTE = "A newer Covey made this result. Figures that this one does not know were left out; upgrade for them."


def in_unreported_format(text: str, site: str | None = None) -> str:
    """A result's JSON as an analyst or this site of 0.1.0 reads it. That of a study which 0.1.0 cannot read stays."""
    content = json.loads(text)
    older = supported_unreported()
    if lacking(needs_to_read(StudyFile.model_validate(content["study"])), older.paths):
        return text
    pruned = older.pruned(content, content["format"], _NEVER_PRUNED) | {"version": UNREPORTED_FORMAT}
    if site and site not in content.get("units", {}):  # Only an agent of format 1 does not state what a person is.
        pruned.pop("units", None)
        pruned["version"] = 1
    return json.dumps(pruned, ensure_ascii=False, separators=(",", ":"))


def read_served_result(reply: bytes, source: object) -> ResultFile:
    """The result in a coordinator's reply, less a later release's descriptive keys. Raises CoordinatorError."""
    content = parse_json(reply, source, CoordinatorError)
    return parse_result(_without_later_keys(content), source, NotUnderstood)


def _without_later_keys(content: Any) -> Any:
    match content:
        case {"format": str(result_format), "version": int(version), "notes": list(notes)}:
            if result_format not in RESULT_FORMATS:
                return content
            pruned = supported().pruned(content, result_format, _NEVER_PRUNED)
            if pruned != content:
                pruned["notes"] = [*notes, _PRUNED_NOTE]
            return pruned | {"version": min(version, FORMAT_VERSION)}
    return content
