"""A result's privacy guarantee in words."""

from covey_core.privacy.accounting import NoisePlan
from covey_core.tasks.cluster.result import ModelFile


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
