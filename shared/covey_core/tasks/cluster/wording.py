"""A model's paragraph for the methods of a paper."""

from covey_core.clustering.method import ModelSettings
from covey_core.columns.features import Feature

from .checks import how_k_was_chosen
from .described import METHODS_WORDS
from .result import ModelFile

_MAX_NAMED = 40  # features
_MISSING = {
    "skip": "Missing values were left out of distances.",
    "mean": "Missing values were replaced by their column's mean, also in the centres but not in Table 1.",
    "drop": "Rows with a missing value were left out.",
}
_REPRODUCIBILITY = (
    "Each cluster's reproducibility, its mean Jaccard overlap with the most similar cluster of a rerun (Hennig, 2007), "
    "was estimated by simulating reruns from the released totals."
)


def methods_paragraph(model: ModelFile) -> str:
    """How the model was made, in sentences that a paper can use."""
    study = model.study
    assert isinstance(study.method, ModelSettings)
    sentences = [
        f"Rows at {len(model.sites)} site(s) were grouped with {model.software}, without pooling them, by "
        f"{study.method.words}."
    ]
    if study.cohort:
        conditions = " and ".join(f"{name} {condition}" for name, condition in study.cohort.items())
        sentences.append(f"The cohort was the rows in which {conditions}.")
    names = [_declared(name, feature) for name, feature in study.features.items()]
    more = f" and {len(names) - _MAX_NAMED} more" if len(names) > _MAX_NAMED else ""
    sentences.append(f"The features were {', '.join(names[:_MAX_NAMED])}{more}.")
    if model.rule.uses_distances:
        if study.scale == "standard":
            sentences.append("Numeric features were standardised.")
        sentences.append(_MISSING[study.missing_values])
    if model.curve:
        sentences.append(how_k_was_chosen(model))
    if any(cluster.reproducibility is not None for cluster in model.clusters):
        sentences.append(_REPRODUCIBILITY)
    sentences.append(METHODS_WORDS)
    return " ".join(sentences)


def _declared(name: str, feature: Feature) -> str:
    text = name
    if feature.transform:
        text += f" ({feature.transform})"
    if feature.weight != 1:
        text += f" (weight {feature.weight:g})"
    return text
