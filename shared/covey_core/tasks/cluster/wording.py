"""Numbers as people read them, and the methods paragraph."""

from importlib.metadata import version

from .result import ModelFile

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
