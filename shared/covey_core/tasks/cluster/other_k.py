"""Take the model of another k from a study that compared several, without reading any data."""

from covey_core.base.errors import ModelError

from .result import ModelFile


def with_k(model: ModelFile, k: int) -> ModelFile:
    """The model that the study made for this k. Only the chosen one has a description."""
    if k == model.chosen_k:
        return model
    by_k = {one.k: one for one in model.alternatives}
    if not by_k:
        raise ModelError(
            "the model holds no other k; take it from the model that a study with a range, such as k = [2, 8], gave"
        )
    if k not in by_k:
        raise ModelError(f"the study made no model for k = {k}; it has {', '.join(map(str, sorted(by_k)))} as well")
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
