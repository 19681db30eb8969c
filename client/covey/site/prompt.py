"""What an operator agrees to, on one screen.

It shows nothing that follows from the cohort or from a few cells, since the analyst learns of a decline.
"""

import secrets
import textwrap
from collections.abc import Iterator, Mapping
from fractions import Fraction

from covey.tables.reading import Reading
from covey_core.columns.features import Feature
from covey_core.design.study import Study
from covey_core.privacy.accounting import NoisePlan, epsilon_for
from covey_core.privacy.roster import MIN_SITES_TO_SHARE_NOISE
from covey_core.queries.query import BUDGET_PARTS
from covey_core.wire.messages import Proposal
from covey_core.wire.outlook import NoiseOutlook, gain_in_words

from .config import SiteConfig
from .gate import ROWS_PER_ODD_CELL
from .ledger import Ledger, Terms

_WIDTH = 100
_INDENT = 12
_FEWEST_ODD_CELLS = 10  # As for any published group.
_SITES_OF_ONE_PERSON = 3  # For the example of a patient who was transferred twice.
_MISSING_VALUES = {
    "skip": "missing values are skipped",
    "mean": "missing values count as the mean",
    "drop": "rows with a missing feature are left out",
}


def describe(
    config: SiteConfig,
    ledger: Ledger,
    proposal: Proposal,
    terms: Terms,
    reading: Reading | None,
    claimed: NoiseOutlook | None = None,
) -> str:
    """The prompt's text. Without `reading` it leaves out the two lines about the rows.

    What the coordinator has `claimed` about the noise is shown as its word, and changes none of the terms.
    """
    study = proposal.study
    lines = {
        "data set": _data(config, study, reading),
        "a person": _unit(config, study),
        "features": _columns(study.features),
        "described": _columns(study.describe),
        "cohort": _cohort(study),
        "fit": _fit(reading, ledger.was_held(proposal.id)) if reading else "",
        "method": _method(study),
        "sites": f"{', '.join(proposal.sites)} (at least {proposal.quorum})",
        "privacy": _privacy(study),
        "noise": _noise(proposal, terms) if study.private else "",
        "sharing": _sharing(config, ledger.pins(), proposal, claimed) if study.private else "",
        "budget": _budget(config, ledger, proposal, terms),
        "published": _published(proposal),
        "hash": proposal.digest,
    }
    title = f"Study {proposal.id}: {study.name!r} from {proposal.analyst!r}"
    return "\n".join([title, *(_wrapped(label, text) for label, text in lines.items() if text)])


def _wrapped(label: str, text: str) -> str:
    first = f"  {label}".ljust(_INDENT)
    return textwrap.fill(text, _WIDTH, initial_indent=first, subsequent_indent=" " * _INDENT, break_on_hyphens=False)


def _data(config: SiteConfig, study: Study, reading: Reading | None) -> str:
    named = f"{study.dataset} ({config.datasets[study.dataset].origin})"
    if reading is None:
        return named
    return f"{named}: {len(reading.counted):,} rows of {reading.n_people:,} people, as read just now"


def _unit(config: SiteConfig, study: Study) -> str:
    person = config.datasets[study.dataset].person
    if person is None:
        return "is one row: site.toml states that nobody has two"
    cap = study.privacy.rows_per_person
    counted = "only one counts" if cap == 1 else f"at most {cap} count"
    return f"is all rows with the same {person!r}, of which {counted}"


def _cohort(study: Study) -> str:
    if not study.cohort:
        return "everyone"
    conditions = "; ".join(f"{name} {condition}" for name, condition in study.cohort.items())
    if study.counts_excluded_rows:
        return f"{conditions}. People OUTSIDE it are counted too, by the first condition that they fail"
    return conditions


def _method(study: Study) -> str:
    if "values" not in study.permissions:
        return f"{study.method.purpose}; it counts people only by the conditions, levels and missing codes above"
    return f"{study.method.purpose}; {_MISSING_VALUES[study.missing_values]}"


def _columns(features: Mapping[str, Feature]) -> str:
    """Columns that are declared alike stand together."""
    names_by_declaration: dict[str, list[str]] = {}
    for name, feature in features.items():
        names_by_declaration.setdefault(", ".join(_declaration(feature)), []).append(name)
    return "; ".join(f"{', '.join(names)} ({declared})" for declared, names in names_by_declaration.items())


def _declaration(feature: Feature) -> Iterator[str]:
    if feature.levels:
        yield f"levels {' | '.join(feature.levels)}"
    elif feature.range:
        yield f"{feature.range[0]:.12g} to {feature.range[1]:.12g}"
    else:
        yield "any number"
    if feature.transform:
        yield feature.transform
    if feature.missing:
        codes = (code if isinstance(code, str) else f"{code:.12g}" for code in feature.missing)
        yield f"missing if {' | '.join(codes)}"


def _fit(reading: Reading, held: bool) -> str:
    """The columns with many odd cells. The bar is random, so that no range can be set to let one patient tip it."""
    least = max(len(reading.counted) / ROWS_PER_ODD_CELL, _FEWEST_ODD_CELLS)
    bar = secrets.SystemRandom().uniform(least, 2 * least)
    misread = [name for name, count in reading.odd_cells.items() if count > bar]
    if misread:
        return f"MANY CELLS are unreadable or out of range in {', '.join(misread)}"
    if held:
        return "the policy HELD this study, since it seems to misread a column or its rows could not be stored"
    return "no column has many unreadable or out-of-range cells"


def _privacy(study: Study) -> str:
    if study.private:
        privacy = study.privacy
        return f"private: only totals with noise leave this site; epsilon {privacy.epsilon:g}, delta {privacy.delta:g}"
    exact = "EXACT: no noise and no guarantee. The coordinator can read every row of these columns"
    return f"{exact}. SAMPLED ROWS also leave this site, unmasked" if study.shares_rows else exact


def _noise(proposal: Proposal, terms: Terms) -> str:
    if terms.shared_noise:
        kind = "shared if all sites agree, which fails if the coordinator colludes with two of them"
    else:
        kind = "own: this site adds all that its guarantee needs"
    if len(proposal.sites) == 1:
        return kind
    n_holding = min(_SITES_OF_ONE_PERSON, len(proposal.sites))
    plan = NoisePlan(proposal.study.privacy, len(proposal.sites), terms.shared_noise)
    return f"{kind}. A person at {n_holding} of the sites has epsilon {plan.epsilon_at_sites(n_holding):.2g}"


def _sharing(config: SiteConfig, pins: Mapping[str, str], proposal: Proposal, claimed: NoiseOutlook | None) -> str:
    """What sharing the noise gains, what this site must do for it, and what the coordinator says of the others."""
    if len(proposal.sites) < MIN_SITES_TO_SHARE_NOISE:
        return ""
    others = set(proposal.sites) - {config.name}
    sentences = [f"makes the noise {gain_in_words(len(proposal.sites))}"]
    is_ready = config.policy.shared_noise and others <= pins.keys()
    may_be_stale = claimed and claimed.holdouts.get(config.name) == "other key"
    if config.policy.shared_noise is False:
        sentences.append("This site's policy has shared_noise = false")
    elif may_be_stale or not is_ready:
        sentences.append("For that, confirm the roster BEFORE you approve: `covey site trust --roster`")
    if claimed:
        sentences.append(f"The coordinator says, unchecked: {_claim(claimed, others)}")
    return ". ".join(sentences)


def _claim(claimed: NoiseOutlook, others: set[str]) -> str:
    """The coordinator's word on the study's other sites. It can put no name or text of its own into the prompt."""
    holdouts = {site: stance for site, stance in claimed.holdouts.items() if site in others}
    obstacles = claimed.replace(holdouts=holdouts).obstacles
    if claimed.too_late:
        return "; ".join(filter(None, ["a site has approved with own noise, so this study gets that", obstacles]))
    return obstacles or "all other sites are ready to share"


def _budget(config: SiteConfig, ledger: Ledger, proposal: Proposal, terms: Terms) -> str:
    policy = config.policy
    study = proposal.study
    used = ledger.committed(terms.account)

    def epsilon(rho: Fraction) -> str:
        return f"{epsilon_for(rho, policy.max_delta):.3g}"

    before = f"epsilon {epsilon(used)} of {policy.lifetime_epsilon:g} is used"
    if not study.private:
        return f"{before}; an exact study is outside the budget"
    after = used + ledger.to_reserve(proposal)
    if after > policy.lifetime_rho:
        return f"{before}, which leaves too little for this study"
    n_more = (policy.lifetime_rho - after) // NoisePlan(study.privacy).rho(BUDGET_PARTS)
    return f"{before}, and {epsilon(after)} with this study; that leaves {n_more:,} more like it"


def _published(proposal: Proposal) -> str:
    hidden = f"no group of fewer than {proposal.study.privacy.min_count} people"
    if proposal.quorum == 1:
        return f"figures that may be THIS SITE'S ALONE; {hidden}"
    if proposal.study.report.site_shares:
        return f"figures over all sites, and THIS SITE'S SHARE of each group; {hidden}"
    return f"figures over all sites; {hidden}"
