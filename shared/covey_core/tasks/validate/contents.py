"""A validation's report: a model's report, with the frozen figures beside the new ones and a section on drift."""

from covey_core.sections.numbers import number, percent
from covey_core.sections.parts import Contents, Section, Table
from covey_core.tasks.cluster import tables
from covey_core.tasks.cluster.contents import clusters_section, description_sections, model_contents, terminal_summary
from covey_core.tasks.cluster.wording import methods_paragraph

from .result import Comparison, ValidationFile


def validation_contents(model: ValidationFile) -> Contents:
    """All that is said about a validation."""
    comparison = model.validation
    if comparison is None:
        return model_contents(model)
    lines = [
        tables.sizes(model, "Rows in the frozen model"),
        ["Share in the frozen model", *map(percent, comparison.frozen_shares)],
        *tables.shares(model),
        ["Median distance to the centre in the frozen model", *map(number, comparison.frozen_distances)],
        *tables.median_distances(model),
        tables.stabilities(model, "Stability in the frozen model"),
    ]
    overview = tables.by_cluster(model, "clusters", "Clusters", lines)
    shifts = _shifts(model, comparison)
    unit = "standard deviations" if model.study.scale == "standard" else "the data's units"
    introduction = (
        f"The population stability index of the clusters' shares is {comparison.population_shift}; over 0.25 is a "
        f"large change. Below is how far the new rows' mean lies from each frozen centre, in {unit}, with 95% margins."
    )
    return Contents(
        headline=f"A frozen model of {len(model.clusters)} cluster(s)",
        sections=[
            clusters_section(model, [overview]),
            Section("Drift", [introduction, shifts]),
            *description_sections(model),
        ],
        methods=methods_paragraph(model),
        summary=terminal_summary(model, lines, shifts),
    )


def _shifts(model: ValidationFile, comparison: Comparison) -> Table:
    pairs = list(zip(comparison.shifts, comparison.shift_margins, strict=True))
    lines = (
        [name, *(number(shifts[position], margins[position]) for shifts, margins in pairs)]
        for position, name in enumerate(model.study.columns)
    )
    return tables.by_cluster(model, "drift", "Shift from the frozen centres, as a distance", lines)
