"""Numbers as people read them, and the methods paragraph."""

import math
import re
from importlib.metadata import version

from ..description import Estimate
from ..model import ModelFile
from ..privacy.accounting import NoisePlan

HIDDEN = "hidden"

_METHODS = {
    "plsh": "k-means, started from product-LSH representatives (Bhaskara and Wijewardena, 2018)",
    "index": "Index Clustering (Chen and Estrada, 2017), which finds groups that gaps in single columns set apart",
    "modes": "Covey's modes method, which joins small cells of rows until valleys in the density part the groups",
    "validate": "applying a frozen model, unchanged",
}
_MISSING = {
    "skip": "Missing values were left out of distances.",
    "mean": "Missing values were replaced by their column's mean.",
    "drop": "Rows with a missing value were left out.",
}


def number(value: float | None, margin: float | None = None) -> str:
    if value is None:
        return HIDDEN
    text = f"{value:,.0f}" if 100 <= math.fabs(value) < 1e12 else f"{value + 0.0:.3g}"
    return f"{text} ± {number(float(f'{margin:.2g}'))}" if margin else text


def percent(share: float | None) -> str:
    return HIDDEN if share is None else f"{share:.1%}"


def with_interval(estimate: Estimate | None, *, share: bool) -> str:
    show = percent if share else number
    return f"{show(estimate.value)} ({show(estimate.low)} to {show(estimate.high)})" if estimate else HIDDEN


def file_stem(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", text.casefold()).strip("-")[:40]


def unit_statement(model: ModelFile) -> str:
    """What counted as one person at each site."""
    cap = model.study.privacy.rows_per_person
    sentences = {
        "person": f"At {{}}, a column said whose row it was, and at most {cap} row(s) of each person counted.",
        "row": "At {}, each person was taken to have one row.",
        None: "For {}, it is not recorded whether a person had several rows.",
    }
    parts = []
    for unit, sentence in sentences.items():
        if sites := [site for site in model.sites if model.units.get(site) == unit]:
            parts.append(sentence.format("every site" if sites == model.sites else ", ".join(sites)))
    return " ".join(parts)


def privacy_statement(model: ModelFile) -> str:
    privacy = model.study.privacy
    hidden = f"{unit_statement(model)} Groups of fewer than {privacy.min_rows} rows are not shown."
    if not model.study.private:
        sent = "exact totals and sampled rows" if model.study.shares_rows else "exact totals"
        return f"Sites released {sent}. No noise was added, so there is no formal privacy guarantee. {hidden}"
    noise = {
        "shared": "The sites shared the noise, which protects against the coordinator together with any one site.",
        "own": "Each site added all the noise that its own guarantee needs.",
    }[model.noise]
    return (
        f"Sites released only masked totals with discrete Gaussian noise. All results together satisfy (ε = "
        f"{privacy.epsilon:g}, δ = {privacy.delta:g})-differential privacy for one person at one site. "
        f"{_several_sites(model)}{noise} {hidden}"
    )


def _several_sites(model: ModelFile) -> str:
    if len(model.sites) == 1:
        return ""
    plan = NoisePlan(model.study.privacy, len(model.sites), model.noise == "shared")
    return f"For a person at two of the sites, ε is {plan.epsilon_at_sites(2):.2g}. "


def methods_paragraph(model: ModelFile) -> str:
    study = model.study
    names = [
        name + (f" ({one.transform})" if one.transform else "") + (f" (weight {one.weight:g})" * (one.weight != 1))
        for name, one in study.features.items()
    ]
    listed = ", ".join(names[:40]) + (f" and {len(names) - 40} more" if len(names) > 40 else "")
    sentences = [
        f"Rows at {len(model.sites)} site(s) were grouped with Covey {version('covey')}, without pooling them, by "
        f"{_METHODS[study.method.name]}."
    ]
    if study.cohort:
        conditions = " and ".join(f"{name} {condition}" for name, condition in study.cohort.items())
        sentences.append(f"The cohort was the rows in which {conditions}.")
    sentences.append(f"The features were {listed}.")
    if model.rule.kind != "fingerprints":
        sentences += ["Numeric features were standardised."] * (study.scale == "standard")
        sentences.append(_MISSING[study.missing_values])
    if model.curve:
        sentences.append(f"k was chosen from {model.curve[0].k} to {model.curve[-1].k} by the Calinski-Harabasz index.")
    sentences.append(
        "Quartiles were read from histograms. Intervals are 95% intervals for sampling error and privacy noise, "
        "given the clusters; a margin (±) is for the privacy noise alone."
    )
    return " ".join(sentences)
