"""What the two command-line programs share."""

import io
import json
import logging
import sys
import warnings
from datetime import UTC, datetime

import typer

from .errors import CoveyError, where_it_failed


def new_app(description: str) -> typer.Typer:
    """A program or group of commands, with plain help text."""
    # Typer's own tracebacks can show local variables, which may hold patients' rows.
    return typer.Typer(
        help=description,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )


class _JsonLines(logging.Formatter):
    """Formats a log record as one line of JSON. An exception's message is left out, since it could quote data."""

    def format(self, record: logging.LogRecord) -> str:
        error = record.exc_info[1] if record.exc_info else None
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "study": getattr(record, "study", None),
            "message": record.getMessage(),
            "error": where_it_failed(error) if error else None,
        }
        return json.dumps({key: value for key, value in line.items() if value})


def log_to_stderr() -> None:
    """Send the log, warnings included, to standard error as one JSON object per line."""
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines())
    logging.basicConfig(handlers=[handler])
    logging.captureWarnings(True)
    for package in ("covey", "covey_server"):
        logging.getLogger(package).setLevel(logging.INFO)


def run_app(app: typer.Typer) -> None:
    """Run a program so that a failure is one line that names its cause, and a non-zero exit."""
    warnings.formatwarning = lambda message, *_, **__: f"warning: {message}\n"
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except CoveyError as error:
        sys.exit(f"error: {error}")
    except OSError as error:
        sys.exit(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
