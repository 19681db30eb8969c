"""A count's report."""

from covey_core.disclosure.cohort import Completeness, PublishedShare
from covey_core.sections.counts import count_text
from covey_core.sections.numbers import HIDDEN, percent
from covey_core.sections.parts import Contents, Part, Section, Table

from .result import CountFile

_NEGLIGIBLE_RANGE = 0.0035  # A share this sure is shown without its range.


def count_contents(result: CountFile) -> Contents:
    """All that is said about a count."""
    sections = [Section("The cohort's flow", [_flow(result)])]
    if result.cohort_by_site:
        lines = [[site, count_text(count)] for site, count in result.cohort_by_site.items()]
        sections.append(Section("Sites", [Table("sites", "The cohort at each site", ["Site", "In the cohort"], lines)]))
    if result.completeness:
        sections.append(Section("How complete the cohort's columns are", _completeness(result)))
    return Contents(f"a cohort of {count_text(result.cohort)} {_unit(result)}", sections, _methods(result))


def _unit(result: CountFile) -> str:
    return "patients" if result.study.privacy.rows_per_person == 1 else "rows"


def _flow(result: CountFile) -> Table:
    lines = [[f"All {_unit(result)}", "", count_text(result.everyone)]]
    for step in result.flow:
        lines.append([f"{step.column} {step.condition}", count_text(step.excluded), count_text(step.remaining)])
    return Table("flow", "The cohort's flow", ["Condition", "Excluded", "Remaining"], lines)


def _completeness(result: CountFile) -> list[Part]:
    lines = [_line(name, figures) for name, figures in result.completeness.items()]
    explanation = "A value is missing if it is empty, a missing code, unreadable, or not among the column's levels."
    if not result.study.private and result.study.privacy.min_rows > 1:
        explanation += f" Missing values are counted in multiples of {result.study.privacy.min_rows}."
    if result.usable:
        needed = "every feature" if result.study.missing_values == "drop" else "at least one feature"
        lines.append(_line(f"({needed})", result.usable))
        explanation += f" A clustering study uses the {_unit(result)} that have {needed}."
    return [Table("completeness", "Completeness", ["Column", "Missing", "Recorded"], lines), explanation]


def _line(name: str, figures: Completeness) -> list[str]:
    return [name, count_text(figures.missing), _share_text(figures.recorded)]


def _share_text(share: PublishedShare) -> str:
    if share.value is not None and share.high - share.low < _NEGLIGIBLE_RANGE:
        return f"over {percent(share.low)}" if share.low < share.value == 1 else percent(share.value)
    if share.value is not None:
        return f"{percent(share.value)} ({percent(share.low)} to {percent(share.high)})"
    if (share.low, share.high) == (0, 1):
        return HIDDEN
    return f"{percent(share.low)} to {percent(share.high)}"


def _methods(result: CountFile) -> str:
    unit = _unit(result)
    sentences = [f"The {unit} at {len(result.sites)} site(s) were counted with {result.software}, without pooling."]
    if len(result.flow) > 1:
        sentences.append(f"The conditions were applied in order, so {unit} are excluded by the first that they fail.")
    if result.flow:
        sentences.append("A missing value fails every condition but one that asks for it.")
    if result.flow and "person" in result.units.values():
        sentences.append("Of a patient's rows, those that got furthest through the conditions were counted.")
    if len(result.sites) > 1:
        sentences.append("A patient at several sites was counted at each.")
    if result.study.private:
        sentences.append("Margins (±), upper bounds and intervals are for the privacy noise alone, at 95%.")
    return " ".join(sentences)
