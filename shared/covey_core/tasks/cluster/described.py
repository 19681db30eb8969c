"""The sections of a model's report that describe its clusters."""

from collections.abc import Iterator

from covey_core.sections.parts import Gallery, Section

from . import figures, tables
from .result import ModelFile
from .table_one import FEW_MISSING, features_table, is_of_other_rows, outcomes_table

# For the methods paragraph.
METHODS_WORDS = (
    "Quartiles were estimated from counts of values below cut points. Intervals are 95% intervals for sampling error "
    "and privacy noise, given the clusters; a size's or a centre's margin (±) is for the privacy noise alone."
)


def described_sections(model: ModelFile) -> Iterator[Section]:
    """Table 1, the outcomes, the sites and the distributions, less those that would be empty."""
    features = features_table(model)
    if features.rows:
        yield Section("Table 1", [*_how_to_read(model), features])
    outcomes = outcomes_table(model)
    if outcomes.rows:
        introduction = "The clusters were found without these columns. Intervals include the privacy noise."
        plots = Gallery(list(figures.outcomes(model)))
        yield Section("Outcomes and other described columns", [introduction, plots, outcomes])
    sites = tables.sites(model)
    if sites.rows:
        yield Section("Sites", ["Each site's share of a cluster's rows.", sites])
    if plots_by_feature := list(figures.distributions(model)):
        introduction = "The privacy noise allows no histograms."
        if any(one.stem.startswith("histogram") for one in plots_by_feature):
            introduction = (
                "A histogram has rows per bin, stacked by cluster. Sparse bins are blank, and rows beyond the axis are "
                f"not drawn. A value outside a declared range counts as that range's end. {model.rule.marks_caption}"
            )
        yield Section("Distributions", [introduction, Gallery(plots_by_feature)])


def _how_to_read(model: ModelFile) -> Iterator[str]:
    """The key to Table 1, unless the model is from before it had overall figures."""
    columns = model.description.columns if model.description else []
    if not any(column.overall for column in columns):
        return
    compared = "medians" if is_of_other_rows(model) else "means"
    yield (
        "Overall is the clusters together. Medians and levels' shares are of the rows that have a value. Intervals are "
        f"at 95%, and cover sampling error and any privacy noise. A column with no line of missing values lacks under "
        f"{FEW_MISSING:.0%}. The standardised difference is the largest one between two clusters' {compared} or "
        "shares, in standard deviations of all rows."
    )
    if any(one.epsilon_needed for column in columns for one in column.clusters):
        yield "A figure that would be mostly noise gives way to about the ε at which this study would show it."
