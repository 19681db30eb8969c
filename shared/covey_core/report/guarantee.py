"""A result's privacy guarantee in words."""

from covey_core.privacy.accounting import NoisePlan
from covey_core.tasks.result import ResultFile

_NOISE = {
    "shared": "The sites shared the noise, which protects against the coordinator together with any one site.",
    "own": "Each site added all the noise that its own guarantee needs.",
}


def unit_statement(result: ResultFile) -> str:
    """What counted as one person at each site."""
    cap = result.study.privacy.rows_per_person
    sentences = {
        "person": f"At {{}}, a column said whose row it was, and at most {cap} row(s) of each person counted.",
        "row": "At {}, each person was taken to have one row.",
        None: "For {}, it is not recorded whether a person had several rows.",
    }
    parts = []
    for unit, sentence in sentences.items():
        sites = [site for site in result.sites if result.units.get(site) == unit]
        if sites:
            parts.append(sentence.format("every site" if sites == result.sites else ", ".join(sites)))
    return " ".join(parts)


def privacy_statement(result: ResultFile) -> str:
    """What the sites released and what protects it, in sentences that a paper can use."""
    privacy = result.study.privacy
    hidden = f"{unit_statement(result)} Groups of fewer than {privacy.min_rows} rows are not shown."
    if not result.study.private:
        sent = "exact totals and sampled rows" if result.study.shares_rows else "exact totals"
        return f"Sites released {sent}. No noise was added, so there is no formal privacy guarantee. {hidden}"
    return (
        f"Sites released only masked totals with discrete Gaussian noise. All results together satisfy (ε = "
        f"{privacy.epsilon:g}, δ = {privacy.delta:g})-differential privacy for one person at one site. "
        f"{_several_sites(result)}{_NOISE[result.noise]} {hidden}"
    )


def _several_sites(result: ResultFile) -> str:
    if len(result.sites) == 1:
        return ""
    plan = NoisePlan(result.study.privacy, len(result.sites), result.noise == "shared")
    return f"For a person at two of the sites, ε is {plan.epsilon_at_sites(2):.2g}. "
