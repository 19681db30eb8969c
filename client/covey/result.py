"""A finished study's result, as users hold it."""

import html
import os
from pathlib import Path
from typing import Any

import polars as pl

from covey_core.base.errors import ModelError
from covey_core.study.results import contents_of
from covey_core.tasks.result import ResultFile

from .files import write_text


class _NoSuchFigure(ModelError, AttributeError):
    """It is an AttributeError too, so that `hasattr` works."""


class Result:
    """What a study published. Its task's figures are attributes, and `file` has all that its JSON file has."""

    def __init__(self, file: ResultFile) -> None:
        self.file = file

    def __repr__(self) -> str:
        return f"<covey.Result {self.file.study.name!r}: {contents_of(self.file).headline}>"

    def __getattr__(self, name: str) -> Any:
        if name == "file" or name.startswith("_"):  # `copy` and `pickle` ask before there is a file.
            raise AttributeError(name)
        if name not in type(self.file).model_fields:
            raise _NoSuchFigure(f"the result of a {self.file.study.method.name!r} study has no {name!r}")
        return getattr(self.file, name)

    @property
    def sites(self) -> list[str]:
        """The sites that took part."""
        return self.file.sites

    @property
    def notes(self) -> list[str]:
        """Warnings, and what was hidden."""
        return self.file.notes

    @property
    def tables(self) -> dict[str, pl.DataFrame]:
        """The report's tables, as text. `file` has the same figures as numbers."""
        tables = contents_of(self.file).tables
        return {stem: pl.DataFrame(table.rows, table.header, orient="row") for stem, table in tables.items()}

    def write_report(self, folder: str | os.PathLike[str]) -> None:
        """Write report.html, tables/*.csv and figures/*.svg."""
        from covey_core.report.page import Report  # An agent never needs the templates.

        for name, text in Report(self.file).files().items():
            write_text(Path(folder, name), text)

    def _repr_html_(self) -> str:
        """The report, for a notebook. A frame keeps its styles from reaching the notebook's."""
        from covey_core.report.page import Report

        page = html.escape(Report(self.file).page())
        style = "width: 100%; height: 720px; border: 0"
        return f'<iframe sandbox="allow-downloads" srcdoc="{page}" style="{style}"></iframe>'

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the JSON file, which `load_result` reads."""
        write_text(Path(path), self.file.model_dump_json(indent=1) + "\n")
