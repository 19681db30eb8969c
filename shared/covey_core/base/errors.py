"""Every error that Covey raises on purpose.

CoveyError
├── StudyError         a study file is wrong
├── DataError          a table cannot be read for the study
├── ModelError         a model file is wrong, or the model cannot do what was asked
├── ConfigError        a site's or the coordinator's set-up is wrong
├── Refusal            a site will not approve a study or answer a query
├── StudyFailed        a study ended without a result
└── CoordinatorError   the coordinator turned a request down
    ├── Unreachable    or did not answer
    └── NotUnderstood  or sent what this release cannot read
"""

import traceback
from collections.abc import Mapping, Sequence
from typing import Any, Literal

RefusalCode = Literal[
    "analyst",
    "budget",
    "busy",
    "column",
    "dataset",
    "declined",
    "delta",
    "level",
    "min_count",
    "min_sites",
    "missing_column",
    "peer_key",
    "protocol",
    "rows",
    "site_error",
    "site_shares",
    "unreadable",
    "upgrade",
    "work",
]

# A code and the study's own names of columns or sites are all that a site says about a refusal.
_REFUSAL_TEXTS: dict[RefusalCode, str] = {
    "analyst": "its policy does not allow this analyst",
    "budget": "too little of its privacy budget is left",
    "busy": "it has too many open studies",
    "column": "its policy does not allow column",
    "min_sites": "its policy asks for more sites; raise federation.min_sites",
    "site_shares": "its policy does not allow its share of each cluster to be shown, nor a study of it alone",
    "dataset": "it has no data set of that name",
    "declined": "its operator declined the study",
    "delta": "its policy does not allow so large a delta",
    "level": "its policy does not allow this privacy level",
    "min_count": "its policy asks for a larger min_count",
    "missing_column": "its data has no column",
    "peer_key": "it cannot trust the key of site",
    "protocol": "it was asked for something outside the study that it approved",
    "rows": "its policy does not allow sampled rows",
    "site_error": "its agent hit an error; see the site's log",
    "unreadable": "it cannot read its data any more: a file has changed since the approval",
    "upgrade": "its agent cannot read what it was sent; its operator must upgrade Covey",
    "work": "the study is too much work for each person; use fewer columns, clusters or rows_per_person",
}


class CoveyError(Exception):
    """The message names the cause and is fit to show to a user."""


class StudyError(CoveyError, ValueError):
    """A study file is wrong."""


class DataError(CoveyError, ValueError):
    """The message may quote a cell, so it stays at the site. `missing_columns` are in the study's names."""

    def __init__(self, message: str, missing_columns: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.missing_columns = list(missing_columns)


class ModelError(CoveyError, ValueError):
    """A result's file is wrong, or the model cannot do what was asked."""


class ConfigError(CoveyError):
    """A site's or the coordinator's set-up is wrong."""


class Refusal(CoveyError):
    """The message stays at the site; only `code` and `columns` are sent."""

    def __init__(self, code: RefusalCode, message: str, columns: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.code: RefusalCode = code
        self.columns = list(columns)


class StudyFailed(CoveyError):
    """A study ended without a result."""


class CoordinatorError(CoveyError):
    """The coordinator turned a request down. `status` is the HTTP status, if there was one."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class Unreachable(CoordinatorError):
    """The coordinator did not answer, or is overloaded. The same request may work later."""


class NotUnderstood(CoordinatorError):
    """The coordinator sent a whole document that this release cannot read. Asking again will not help."""


def explain_refusal(site: str, code: RefusalCode, columns: Sequence[str]) -> str:
    """A site's refusal in words, for the analyst."""
    return f"site {site!r} refused: {_REFUSAL_TEXTS[code]} {', '.join(map(repr, columns))}".rstrip()


def explain_invalid(errors: Sequence[Mapping[str, Any]]) -> str:
    """The first few problems that pydantic found, on one line, each with its key."""
    problems = []
    for problem in errors[:3]:
        key = ".".join(part for part in map(str, problem["loc"]) if not part.startswith("("))
        text = "unknown key" if problem["type"] == "extra_forbidden" else problem["msg"]
        problems.append((f"{key}: " if key else "") + text.removeprefix("Value error, "))
    return "; ".join(problems)


def where_it_failed(error: BaseException) -> str:
    """An unexpected error's type and stack, for a log. Its message is left out: it could quote data."""
    return f"{type(error).__name__}\n{''.join(traceback.format_tb(error.__traceback__))}"
