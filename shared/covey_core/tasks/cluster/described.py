"""The sections of a model's report that describe its clusters."""

from collections.abc import Iterator

from covey_core.sections.parts import Gallery, Section

from . import figures, tables
from .result import ModelFile

# For the methods paragraph.
METHODS_WORDS = (
    "Quartiles were read from histograms. Intervals are 95% intervals for sampling error and privacy noise, "
    "given the clusters; a margin (±) is for the privacy noise alone."
)


def described_sections(model: ModelFile) -> Iterator[Section]:
    """Table 1, the outcomes, the sites and the histograms, less those that would be empty."""
    features = tables.features(model)
    if features.rows:
        yield Section("Table 1", [features])
    outcomes = tables.outcomes(model)
    if outcomes.rows:
        introduction = "The clusters were found without these columns. Intervals include the privacy noise."
        plots = Gallery(list(figures.outcomes(model)))
        yield Section("Outcomes and other described columns", [introduction, plots, outcomes])
    sites = tables.sites(model)
    if sites.rows:
        yield Section("Sites", ["Each site's share of a cluster's rows.", sites])
    if histograms := list(figures.histograms(model)):
        introduction = f"Rows per bin, stacked by cluster; sparse bins are blank. {model.rule.marks_caption}"
        yield Section("Distributions", [introduction, Gallery(histograms)])
