"""A validation's verdict and checks in words."""

from collections.abc import Sequence
from dataclasses import dataclass

from covey_core.sections.parts import Bullets, Table

from .measuring import FAR
from .verdict import Check, CheckName, Status, failed, undecided, verdict


@dataclass(frozen=True)
class _Words:
    """What is said about a kind of check. `{}` is its subject."""

    question: str
    figure: str
    bar: str  # `{}` is the bar.
    failure: str
    form: str = ".2f"
    exemption: str = ""  # Why it may not be needed.


_WORDS: dict[CheckName, _Words] = {
    "structure": _Words(
        "Do the features still go together?",
        "κ between two halves of the features",
        "above {}",
        "the features no longer go together as they did",
        exemption="the clusters rest on one feature, or on unrelated ones",
    ),
    "profiles": _Words(
        "Do the clusters differ as they did?",
        "share of the frozen differences",
        "above {}",
        "the clusters differ less than half as much as they did",
        ".0%",
    ),
    "shifts": _Words(
        "Are the values where they were?",
        "shift of {}, in SD",
        "below {}",
        "the values of {} have moved far (check its units)",
    ),
    "completeness": _Words(
        "Is every feature recorded?",
        "patients with {}",
        "above {}",
        "{} is hardly ever recorded, and the model uses it",
        ".0%",
    ),
    "fit": _Words(
        "Are patients near their cluster?",
        f"patients over {FAR:g} times the usual distance away",
        "below {}",
        "most patients lie far from their cluster's centre",
        ".0%",
    ),
    "coverage": _Words(
        "Do patients fall into the clusters?",
        "patients in no cluster",
        "below {}",
        "many more patients are in no cluster",
        ".0%",
    ),
    "presence": _Words("Is every cluster there?", "patients in {}", "above {}", "{} has hardly any patients", ".0%"),
    "outcome": _Words(
        "Does the outcome differ as it did?",
        "share of the frozen differences in {}",
        "{} or more, and surely above 0",
        "the clusters no longer differ in {} as they did",
        ".0%",
        exemption="the frozen model shows no clear differences in these outcomes",
    ),
}
_ANSWERS: dict[Status, str] = {"passed": "yes", "failed": "NO", "unclear": "cannot tell", "inapplicable": "not needed"}
_HEADLINES = {True: "replicated", False: "not replicated", None: "undecided"}

METHODS_WORDS = (
    "The model was taken to replicate if two halves of the features agreed on patients' clusters beyond chance "
    "(Cohen's κ), the clusters kept at least half of their differences, no feature had shifted by a standard deviation "
    "or become much rarer, and outcomes that had clearly differed between the clusters still did."
)


def headline(checks: Sequence[Check]) -> str:
    return _HEADLINES[verdict(checks)]


def verdict_words(checks: Sequence[Check], rows_needed: int | None, *, private: bool) -> str:
    """The verdict, with its reasons or with what would settle it."""
    if failures := failed(checks):
        reasons = "; ".join(_WORDS[check.name].failure.format(repr(check.subject)) for check in failures)
        return f"The clusters do not replicate in these patients: {reasons}."
    open_checks = undecided(checks)
    if not open_checks:
        return "The clusters replicate in these patients."
    names = ", ".join(dict.fromkeys(check.name for check in open_checks))
    opening = f"These patients cannot tell whether the clusters replicate (undecided: {names})."
    return " ".join([opening, *_advice(open_checks, rows_needed, private=private)])


def _advice(open_checks: Sequence[Check], rows_needed: int | None, *, private: bool) -> list[str]:
    advice = [
        f"Hardly any are in {check.subject}." for check in open_checks if check.name == "presence" and check.subject
    ]
    if any(check.name == "structure" and check.estimate and check.estimate.low <= 0 for check in open_checks):
        advice.append(
            "The features do not clearly go together, as in shuffled columns, and the model does not show that they "
            "did in its own rows."
        )
    if rows_needed:
        less_noise = "; shared noise or a larger epsilon also help" if private else ""
        advice.append(f"Enough would be about {rows_needed:,} patients{less_noise}.")
        if not all(check.estimate for check in open_checks):
            advice.append("A check without a figure may also lack a column here, or a more precise frozen model.")
    return advice or ["A figure lies close to its bar, so it may take many more patients."]


def checks_table(checks: Sequence[Check]) -> Table:
    """A line for each check."""
    header = ["Check", "Answer", "Measure", "Figure (95% interval)", "Bar"]
    return Table("checks", "The checks of replication", header, [_line(check) for check in checks])


def checks_list(checks: Sequence[Check]) -> Bullets:
    """The same for a terminal, which is too narrow for the table."""
    items = []
    for question, answer, measure, figure, bar in map(_line, checks):
        detail = f"{measure}: {figure}" if figure else measure
        items += [f"{question} {answer}", f"    {detail}; bar: {bar}" if bar else f"    {detail}"]
    return Bullets(items)


def _line(check: Check) -> list[str]:
    words = _WORDS[check.name]
    question = f"{check.name.capitalize()}: {words.question}"
    if check.status == "inapplicable":
        return [question, _ANSWERS[check.status], words.exemption, "", ""]
    figure = "unknown"
    if one := check.estimate:
        figure = f"{one.value:{words.form}} ({one.low:{words.form}} to {one.high:{words.form}})"
    answer = _ANSWERS[check.status]
    if check.status == "unclear" and not check.needed:
        answer += " (not required)"
    bar = "" if check.bar is None else words.bar.format(format(check.bar, words.form))
    return [question, answer, words.figure.format(check.subject or "each"), figure, bar]
