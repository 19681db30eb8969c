"""A whole study in one process, through the same gates, noise and masks as a real one."""

import os
import secrets
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import NamedTuple

from covey_core.base.arrays import Floats
from covey_core.base.errors import DataError, StudyFailed
from covey_core.base.limits import MAX_SITES
from covey_core.design.privacy import Unit
from covey_core.design.study import Study
from covey_core.engine.answering import answer_exactly
from covey_core.engine.table import Table
from covey_core.privacy.keys import identity_key
from covey_core.privacy.roster import make_roster, stated_units
from covey_core.privacy.timing import blinding_for, too_heavy_to_read
from covey_core.study.file import StudySource, load_study
from covey_core.study.runner import Run
from covey_core.tasks.result import ResultFile
from covey_core.wire.messages import Proposal
from covey_core.wire.rounds import RoundRequest, add_up, noise_plan

from .model import as_result
from .result import Result
from .site.budget import Account
from .site.config import Policy
from .site.gate import Gate
from .site.ledger import Ledger, Terms
from .tables.reading import Reading, read_own
from .tables.sources import Source, open_source


class SiteTable(NamedTuple):
    """One simulated site's rows, as a study reads them."""

    values: Floats
    reading: Reading
    unit: Unit


SiteRows = Mapping[str, SiteTable]
OnProgress = Callable[[str, float], None]


def simulate(study: StudySource, sites: Sequence[Source], *, person: str | None = None, pinned: bool = True) -> Result:
    """Run `study` over `sites`, each a path or a data frame. `person` names the column that says whose row it is.

    Without it each person is taken to have one row, and the model says so.

    It stands in for the sites' operators, who approve the study and, if `pinned`, confirm the roster and so
    share the noise. Real sites add their own, larger noise until they have done that. No real site's ledger is
    charged.
    """
    study = load_study(study)
    named = name_sites(sites if isinstance(sites, list | tuple) else [sites])
    return as_result(run_in_process(study, read_sites(study, named, person), pinned=pinned))


def read_sites(
    study: Study, sources: Mapping[str, Source], person: str | None, id_column: str | None = None
) -> SiteRows:
    """Read each site's table for the study, by the site's name."""
    tables = {}
    for name, source in sources.items():
        opened = open_source(source, person=person, id_column=id_column)
        values, reading = read_own(opened, study)
        tables[name] = SiteTable(values, reading, "person" if opened.dataset.person else "row")
    return tables


def name_sites(sources: Sequence[Source]) -> dict[str, Source]:
    """The sources by their sites' names: a file's stem, with its folder where stems are alike."""
    if not 1 <= len(sources) <= MAX_SITES:
        raise DataError(f"give one table per site, for 1 to {MAX_SITES:,} sites")
    paths = {n: Path(source).absolute() for n, source in enumerate(sources) if isinstance(source, str | os.PathLike)}
    paths = {n: path.with_suffix("") if path.suffix.lower() == ".gz" else path for n, path in paths.items()}
    stems = [path.stem.casefold() for path in paths.values()]
    named: dict[str, Source] = {}
    for number, source in enumerate(sources):
        name = f"site-{number + 1}"
        if path := paths.get(number):
            name = path.stem if stems.count(path.stem.casefold()) == 1 else f"{path.parent.name}-{path.stem}"
            name = "".join(letter if letter.isprintable() else "_" for letter in name[:200]).strip() or "_"
        if name.casefold() in map(str.casefold, named):
            raise DataError(f"two tables would both be site {name!r}; give each site one file with its own name")
        named[name] = source
    return named


def run_in_process(
    study: Study, readings: SiteRows, on_progress: OnProgress | None = None, *, pinned: bool = True
) -> ResultFile:
    """Run a study over tables in memory, with a gate and a ledger for each site."""
    if problem := too_heavy_to_read(study):
        raise StudyFailed(problem)
    study_alone = study.replace(federation={})  # Its sites and quorum are about a real federation.
    proposal = Proposal(id=secrets.token_hex(8), analyst="simulation", sites=sorted(readings), study=study_alone)
    identities = {name: secrets.token_bytes(32) for name in readings}
    pins = {name: identity_key(secret) for name, secret in identities.items() if pinned}
    with ExitStack() as ledgers:

        def open_gate(name: str) -> Gate:
            values, reading, unit = readings[name]
            ledger = ledgers.enter_context(closing(Ledger()))
            for other in pins.keys() - {name}:
                ledger.pin(other, pins[other])
            account = Account(Policy.allowing(study).lifetime_rho, study.dataset)
            ledger.approve(proposal, Terms(account, unit, shared_noise=pinned), "simulation")
            table = Table(values, reading.counted, blinding=blinding_for(study, secrets.token_bytes(32)))
            return Gate(name, identities[name], ledger, lambda _, queries: answer_exactly(queries, table), delays=False)

        gates = [open_gate(name) for name in proposal.sites]
        offers = [gate.offer_key(proposal.id, 1) for gate in gates]
        roster = make_roster(offers)
        run = Run(study, proposal.sites, noise_plan(study, roster), units=stated_units(offers))
        while True:
            if on_progress:
                on_progress(run.round.stage, run.round.progress)
            request = RoundRequest(
                study=proposal.id, attempt=1, number=run.number, roster=roster, queries=run.round.queries
            )
            if result := run.advance(add_up(request.queries, (gate.answer(request) for gate in gates))):
                return result
