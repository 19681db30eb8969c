"""Take the model of another k from a study that compared several, without reading any data."""

from covey_core.base.errors import ModelError

from .result import ModelFile


def with_k(model: ModelFile, k: int) -> ModelFile:
    """The model that the study made for this k. Only the chosen one has a description."""
    if k == model.chosen_k:
        return model
    by_k = {one.k: one for one in model.alternatives}
    if model.chosen_k is None:
        raise ModelError("the model holds no other k; use the one that a study with a range, such as k = [2, 8], gave")
    if k not in by_k:
        held = ", ".join(map(str, sorted([model.chosen_k, *by_k])))
        compared = any(choice.k == k for choice in model.curve)
        cause = "; the others had too small a cluster, or were too many to refine" if compared else ""
        raise ModelError(f"the study gave no model for k = {k}, only for k = {held}{cause}")
    taken = by_k[k]
    origin = f"The study chose k = {model.chosen_k}, and described only that model. A validation can describe this one."
    return model.replace(
        clusters=taken.clusters,
        rule=taken.rule,
        structured=None,
        description=None,
        validation=None,
        alternatives=[],
        chosen_k=None,
        notes=[*taken.notes, origin],
    )
