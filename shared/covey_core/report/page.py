"""One self-contained page, and the files that go with it."""

from base64 import b64encode
from functools import cache
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from covey_core.sections.parts import Bullets, Gallery, Table
from covey_core.sections.svg import cluster_colour
from covey_core.study.results import contents_of
from covey_core.tasks.result import ResultFile

from .csv_files import as_csv
from .guarantee import privacy_statement

STYLE = (files(__package__) / "style.css").read_text(encoding="utf-8")

# A page shows no more of a table. Its CSV file has it all.
_MAX_TABLE_ROWS = 400
_MAX_TABLE_COLUMNS = 100


@cache
def _templates() -> Environment:
    environment = Environment(loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined)
    environment.filters["base64"] = lambda text: b64encode(text.encode()).decode()
    environment.filters["csv"] = as_csv
    environment.tests["table"] = lambda part: isinstance(part, Table)
    environment.tests["gallery"] = lambda part: isinstance(part, Gallery)
    environment.tests["bullets"] = lambda part: isinstance(part, Bullets)
    return environment


class Report:
    """The report of a result, whichever task made it."""

    def __init__(self, result: ResultFile) -> None:
        self._result = result
        self._contents = contents_of(result)

    def page(self) -> str:
        """The HTML, which needs no other file."""
        template = _templates().get_template("report.html")
        return template.render(
            result=self._result,
            contents=self._contents,
            privacy=privacy_statement(self._result),
            colour=cluster_colour,
            style=Markup(STYLE),
            max_rows=_MAX_TABLE_ROWS,
            max_columns=_MAX_TABLE_COLUMNS,
        )

    def files(self) -> dict[str, str]:
        """The page, the tables and the figures, by relative path."""
        tables = {f"tables/{stem}.csv": as_csv(table) for stem, table in self._contents.tables.items()}
        figures = {f"figures/{figure.stem}.svg": figure.svg for figure in self._contents.figures}
        return {"report.html": self.page(), **tables, **figures}
