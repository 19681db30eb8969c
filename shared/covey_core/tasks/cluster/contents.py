"""A model's report: its sections, and its summary for a terminal."""

from collections.abc import Iterator

from covey_core.sections.parts import Bullets, Contents, Gallery, Part, Section, Table

from . import checks, figures, tables
from .described import described_sections
from .result import ModelFile
from .wording import methods_paragraph

# What fits a terminal.
_MAX_CLUSTERS_SHOWN = 8
_MAX_LINES_SHOWN = 40


def model_contents(model: ModelFile) -> Contents:
    """All that is said about a clustering study's model."""
    lines = [
        *checks.reproducibility_line(model),
        tables.sizes(model),
        *tables.shares(model),
        *tables.median_distances(model),
        tables.stabilities(model),
    ]
    overview: list[Part] = [tables.by_cluster(model, "clusters", "Clusters", lines)]
    if model.unclustered:
        overview.append(f"{model.unclustered:,} rows are in no cluster.")
    sections = [clusters_section(model, overview), *description_sections(model)]
    first_lines = [*checks.reproducibility_line(model), tables.sizes(model), tables.stabilities(model)]
    summary = terminal_summary(model, first_lines, tables.centres(model))
    return Contents(
        f"{len(model.clusters)} cluster(s)", sections, methods_paragraph(model), summary, checks.verdict(model)
    )


def clusters_section(model: ModelFile, overview: list[Part]) -> Section:
    """The first section: `overview`, any rules in words, the profiles and the map."""
    rules = [Bullets(_rules(model, "Cluster"))] if model.rule.is_plain else []
    return Section("Clusters", [*overview, *rules, Gallery([*figures.heat_map(model), *figures.cluster_map(model)])])


def description_sections(model: ModelFile) -> Iterator[Section]:
    """The later sections, less those that would be empty."""
    yield from described_sections(model)
    yield from checks.checks_section(model)
    yield Section("Centres", [tables.centres(model)])


def terminal_summary(model: ModelFile, overview: list[tables.Line], by_column: Table) -> list[Part]:
    """One table of the first clusters, with `overview`, `by_column` and the outcomes, and what else fits a screen."""
    n_shown = min(len(model.clusters), _MAX_CLUSTERS_SHOWN)
    lines = [*overview, *by_column.rows[:_MAX_LINES_SHOWN], *tables.outcomes(model).rows[:_MAX_LINES_SHOWN]]
    header = ["cluster", *map(str, range(n_shown))]
    parts: list[Part] = [Table("clusters", "Clusters", header, [line[: 1 + n_shown] for line in lines])]
    if model.rule.is_plain:
        parts.append(Bullets(_rules(model, "cluster")[:n_shown]))
    if model.curve:
        parts.append(checks.curve_table(model))
    if n_shown < len(model.clusters) or len(by_column.rows) > _MAX_LINES_SHOWN:
        n_columns = min(len(by_column.rows), _MAX_LINES_SHOWN)
        parts.append(f"Shown: {n_shown} clusters and {n_columns} columns. The model file has them all.")
    if model.unclustered:
        parts.append(f"{model.unclustered:,} rows are noise (cluster -1).")
    return parts


def _rules(model: ModelFile, prefix: str) -> list[str]:
    return [f"{prefix} {number}: {words}" for number, words in enumerate(model.rule.describe(model.study))]
