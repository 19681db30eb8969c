"""A validation's report: the verdict, the frozen figures beside the new ones, and then the rest of a model's report."""

from collections.abc import Iterator
from dataclasses import replace

from covey_core.sections.counts import count_text
from covey_core.sections.numbers import number, percent
from covey_core.sections.parts import Contents, Part, Section, Table
from covey_core.tasks.cluster import tables
from covey_core.tasks.cluster.contents import clusters_section, description_sections, model_contents, terminal_summary
from covey_core.tasks.cluster.result import ModelFile
from covey_core.tasks.cluster.table_one import features_table, outcomes_table
from covey_core.tasks.cluster.wording import methods_paragraph

from . import wording
from .remarks import LARGE_POPULATION_SHIFT
from .result import Comparison, ValidationFile
from .settings import ValidateSettings

_CHECKS_WORDS = (
    "Intervals count sampling, privacy noise and the frozen model's own uncertainty. A check of features or clusters "
    "shows the one that did worst. Other shares of the same clusters are a difference in case mix, and fail no check."
)
_NO_CHECKS = "An earlier release of Covey made this validation, and gave no verdict."


def validation_contents(model: ValidationFile) -> Contents:
    """All that is said about a validation."""
    comparison = model.validation
    settings = model.study.method
    if comparison is None or not isinstance(settings, ValidateSettings):
        return model_contents(model)
    frozen = settings.frozen_model(model.study)
    checks = comparison.checks
    headline = f"A frozen model of {len(model.clusters)} cluster(s)"
    methods = methods_paragraph(model)
    opening: list[Part] = [_NO_CHECKS]
    brief = opening
    if checks:
        headline += f" ({wording.headline(checks)})"
        methods += f" {wording.METHODS_WORDS}"
        verdict = wording.verdict_words(checks, comparison.rows_needed, private=model.study.private)
        opening = [verdict, wording.checks_table(checks), _CHECKS_WORDS]
        brief = [verdict, wording.checks_list(checks)]

    lines = list(_overview(model, comparison))
    features = _side_by_side(features_table(frozen), features_table(model))
    outcomes = _side_by_side(outcomes_table(frozen), outcomes_table(model))
    compared = [("Table 1, frozen and new", features), ("Outcomes, frozen and new", outcomes)]
    sections = [
        Section("Do the clusters replicate?", opening),
        clusters_section(model, [tables.by_cluster(model, "clusters", "Clusters", lines)]),
        *(Section(title, [table]) for title, table in compared if table.rows),
        _drift(model, comparison),
        *description_sections(model),
    ]
    by_column = tables.by_cluster(model, "compared", "", [*_main_lines(outcomes), *_main_lines(features)])
    summary = terminal_summary(model.replace(description=None), lines, by_column)
    return Contents(headline, sections, methods, [*brief, *summary])


def _overview(model: ModelFile, comparison: Comparison) -> Iterator[tables.Line]:
    yield tables.sizes(model, "Rows: frozen")
    if model.description and model.description.sizes:
        yield ["Rows: new", *map(count_text, model.description.sizes)]
    yield ["Share: frozen", *map(percent, comparison.frozen_shares)]
    for name, *cells in tables.shares(model):
        yield [f"{name}: new", *cells]
    yield ["Median distance to the centre: frozen", *map(number, comparison.frozen_distances)]
    for name, *cells in tables.median_distances(model):
        yield [f"{name}: new", *cells]
    yield tables.stabilities(model, "Separation: frozen")


def _side_by_side(frozen: Table, new: Table) -> Table:
    """The lines of two tables in pairs, under the new one's header. A line that only one has stands alone."""
    versions = {
        label: {name: dict(zip(table.header[1:], cells, strict=True)) for name, *cells in table.rows}
        for label, table in (("frozen", frozen), ("new", new))
    }
    minor_names = {table.rows[position][0] for table in (frozen, new) for position in table.minor_rows}
    names = _interleaved(list(versions["frozen"]), list(versions["new"]))
    pairs = [(name, label) for name in names for label, by_name in versions.items() if name in by_name]
    lines = [
        [f"{name}: {label}", *(versions[label][name].get(title, "") for title in new.header[1:])]
        for name, label in pairs
    ]
    minor = frozenset(position for position, (name, _) in enumerate(pairs) if name in minor_names)
    return replace(new, stem=f"{new.stem}-compared", title=f"{new.title}, frozen and new", rows=lines, minor_rows=minor)


def _interleaved(first: list[str], second: list[str]) -> list[str]:
    """All names of both lists. One that only the second has follows the name that it follows there."""
    places = {name: (position, 0) for position, name in enumerate(first)}
    place = -1, 0
    for name in second:
        place = places.setdefault(name, (place[0], place[1] + 1))
    return sorted(places, key=places.__getitem__)


def _main_lines(table: Table) -> Iterator[tables.Line]:
    """The clusters' cells, without the sizes and the minor lines."""
    columns = table.cluster_columns or range(1, len(table.header))
    for position, line in enumerate(table.rows):
        if position not in table.minor_rows and not line[0].startswith("n: "):
            yield [line[0], *(line[column] for column in columns)]


def _drift(model: ModelFile, comparison: Comparison) -> Section:
    unit = "standard deviations" if model.study.scale == "standard" else "the data's units"
    introduction = (
        f"The population stability index of the clusters' shares is {comparison.population_shift}; over "
        f"{LARGE_POPULATION_SHIFT} is a large change. Below is how far the new rows' mean lies from each frozen "
        f"centre, in {unit}, with 95% margins."
    )
    if model.study.private:
        introduction += (
            " Rows are clipped to limit the noise, so a shift of several standard deviations is understated."
        )
    pairs = list(zip(comparison.shifts, comparison.shift_margins, strict=True))
    lines = (
        [name, *(number(shifts[position], margins[position]) for shifts, margins in pairs)]
        for position, name in enumerate(model.study.columns)
    )
    shifts = tables.by_cluster(model, "drift", "Shift from the frozen centres, as a distance", lines)
    return Section("Drift", [introduction, shifts])
