"""One self-contained page, and the files that go with it."""

from base64 import b64encode
from functools import cache
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from covey_core.report.guarantee import privacy_statement
from covey_core.sections.svg import cluster_colour
from covey_core.tasks.cluster import figures, wording
from covey_core.tasks.cluster.result import ModelFile
from covey_core.tasks.cluster.tables import tables_of

STYLE = (files(__package__) / "style.css").read_text(encoding="utf-8")

_DRAWINGS = (
    figures.heat_map,
    figures.cluster_map,
    figures.histograms,
    figures.outcomes,
    figures.choice_of_k,
    figures.stability,
)
_MAX_TABLE_ROWS = 400


@cache
def _templates() -> Environment:
    environment = Environment(loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined)
    environment.filters["base64"] = lambda text: b64encode(text.encode()).decode()
    return environment


class Report:
    def __init__(self, model: ModelFile) -> None:
        self._model, self.tables = model, tables_of(model)
        self._figures = {draw.__name__: list(draw(model)) for draw in _DRAWINGS}

    def page(self) -> str:
        model = self._model
        return (
            _templates()
            .get_template("report.html")
            .render(
                model=model,
                tables=self.tables,
                figures=self._figures,
                rules=model.rule.describe(model.study) if model.rule.kind == "modes" and model.rule.cuts else [],
                methods=wording.methods_paragraph(model),
                privacy=privacy_statement(model),
                colour=cluster_colour,
                style=Markup(STYLE),
                max_rows=_MAX_TABLE_ROWS,
                max_clusters=figures.MAX_CLUSTERS,
            )
        )

    def files(self) -> dict[str, str]:
        """By relative path."""
        tables = {f"tables/{stem}.csv": table.as_csv() for stem, table in self.tables.items()}
        drawn = {f"figures/{one.stem}.svg": one.svg for group in self._figures.values() for one in group}
        return {"report.html": self.page(), **tables, **drawn}
