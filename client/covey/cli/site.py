"""`covey site`: the operator's commands."""

import signal
import sys
from collections import defaultdict
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from covey_core.base.commands import log_to_stderr, new_app
from covey_core.base.errors import ConfigError, CoordinatorError, Refusal

from .local import Id
from .study import CaBundle

if TYPE_CHECKING:
    from covey.site.home import Home
    from covey_core.wire.messages import Proposal

app = new_app("Run a site: join a coordinator, approve studies, and see what was sent.")

HomePath = Annotated[Path, typer.Option("--home", envvar="COVEY_SITE_HOME", help="The site's folder.")]
_DEFAULT_HOME = Path("covey-site")


def _open(folder: Path) -> "Home":
    from covey.site.home import Home

    return Home(folder)


@app.command()
def join(
    url: str,
    invitation: str,
    dataset: Annotated[list[str] | None, typer.Option(metavar="NAME=PATH", help="A data set; may be repeated.")] = None,
    person: Annotated[str | None, typer.Option(help="The data sets' column that says whose row it is.")] = None,
    one_row_per_person: Annotated[
        bool, typer.Option("--one-row-per-person", help="State that nobody has two rows in a data set.")
    ] = False,
    id_column: Id = None,
    list_columns: Annotated[
        bool, typer.Option("--list-columns", help="Show analysts the names of the data sets and their columns.")
    ] = False,
    ca_bundle: CaBundle = None,
    folder: HomePath = _DEFAULT_HOME,
) -> None:
    """Join a coordinator with a one-time invitation, and write the site's folder."""
    from covey.site import datasets
    from covey.site.config import Policy

    from . import site_data

    if person and one_row_per_person:
        raise ConfigError("give --person or --one-row-per-person, not both")
    stated = {"person": person, "one_row_per_person": one_row_per_person, "id": id_column}
    named = site_data.named_datasets(dataset or [], {key: value for key, value in stated.items() if value})
    home = _open(folder)
    config = home.join(url, invitation, named, Policy(list_columns=list_columns), ca_bundle and ca_bundle.absolute())
    for name, one in named.items():
        print(*datasets.describe(name, one), sep="\n")
    site_data.report(home)
    print(f"Joined as {config.name!r}. Data sets and policy are in {home.config_path}; start with `covey site run`.")
    print("Once all sites have joined, confirm them with `covey site trust --roster`, which makes results less noisy.")


@app.command()
def rejoin(
    invitation: str,
    new_key: Annotated[bool, typer.Option("--new-key", help="Replace the site's key too, after a revocation.")] = False,
    folder: HomePath = _DEFAULT_HOME,
) -> None:
    """Replace an expired or lost token by means of a new invitation. The settings and the ledger stay."""
    from covey.site import reporting

    home = _open(folder)
    home.rejoin(invitation, new_key=new_key)
    print("The site has a new token; restart its agent.")
    if new_key:
        print(f"All sites must confirm the roster again, or else pin this one's new key: {home.secrets.identity_key}")
    reporting.send_if_reachable(home)  # A revocation has deleted its report.


@app.command()
def check(
    study_file: Annotated[Path | None, typer.Argument(metavar="[STUDY.toml | ID]")] = None,
    folder: HomePath = _DEFAULT_HOME,
) -> None:
    """Settle and show each data set's form and budget or, given a study, show what it would read. No row is sent."""
    from covey.site import approval

    from . import site_data

    home = _open(folder)
    with approval.closing_all_if_shut_out(home):
        if study_file:
            site_data.check_study(home, site_data.study_to_check(home, study_file))
            return
        outcomes = [site_data.check_dataset(home, name) for name in home.config().datasets]
        problems = [problem for problem in outcomes if problem]
        site_data.report(home)
        if home.ledger.halted:
            problems.append("the site waits for its operator; see `covey site audit`, then run `covey site resume`")
        if problems:
            raise ConfigError("; ".join(problems))
        n_waiting = len(approval.pending_proposals(home))
    config = home.config()
    print(f"Site {config.name!r} reaches {config.coordinator}; {n_waiting} study(ies) wait for approval.")


@app.command()
def run(folder: HomePath = _DEFAULT_HOME) -> None:
    """Run the agent until stopped. It only dials out."""
    from covey.site.agent import Agent

    log_to_stderr()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # Every step can be cut short and done again.
    Agent(_open(folder)).run()


@app.command()
def approve(
    study_id: Annotated[str | None, typer.Argument()] = None,
    digest: Annotated[str | None, typer.Option("--hash", help="Do not ask, if the study has this hash.")] = None,
    decline: Annotated[bool, typer.Option("--decline", help="Decline the study, or withdraw from it.")] = False,
    folder: HomePath = _DEFAULT_HOME,
) -> None:
    """Approve a study for one use. Without an id, list the studies that wait."""
    from covey.site import approval, prompt

    from . import site_data

    home = _open(folder)
    if decline and study_id and home.ledger.entry(study_id):  # Withdrawing works even if the coordinator is gone.
        with suppress(CoordinatorError):
            approval.refuse(home, study_id, Refusal("declined", ""))
        print(f"Withdrew from {study_id}.")
        return
    with approval.closing_all_if_shut_out(home):
        pending = {proposal.id: proposal for proposal in approval.pending_proposals(home)}
    if study_id is None:
        print("\n\n".join(_listed(home, one) for one in pending.values()) or "No study waits for approval.")
        return
    proposal = pending.get(study_id)
    if proposal is None:
        raise ConfigError(f"no study {study_id!r} waits for this site's approval")
    if decline:
        approval.refuse(home, study_id, Refusal("declined", ""))
        print(f"Declined {study_id}.")
        return
    if digest not in (None, proposal.digest):
        raise ConfigError(f"study {study_id} does not have that hash, so it was not approved")
    if home.ledger.entry(study_id):  # Only the coordinator has not heard of it.
        approval.confirm(home, proposal)
    else:
        claimed = approval.fetch_outlook(home, study_id)  # Before any row is read, so that its time tells nothing.
        site_data.settled_dataset(home, proposal.study)
        config = home.config()
        with approval.reviewing(home, config, proposal) as review:
            print(prompt.describe(config, home.ledger, proposal, review.terms, review.draft.reading, claimed))
            if digest is None:
                typer.confirm("Approve it?", abort=True)
            approval.approve(home, review)
    print(f"Approved {study_id}.")


def _listed(home: "Home", proposal: "Proposal") -> str:
    """A waiting study's terms. One that cannot be approved must not hide the others."""
    from covey.site import approval, prompt

    config = home.config()
    try:
        terms = approval.terms_for(home, config, proposal)
        return prompt.describe(config, home.ledger, proposal, terms, None, approval.fetch_outlook(home, proposal.id))
    except (Refusal, ConfigError) as problem:
        return f"Study {proposal.id} cannot be approved: {problem}"


@app.command()
def trust(
    words: Annotated[
        list[str] | None,
        typer.Argument(metavar="[FINGERPRINT | NAME KEY]", help="Get it from operators, not from the coordinator."),
    ] = None,
    roster: Annotated[
        bool, typer.Option("--roster", help="Show all sites' keys and one fingerprint; given that, pin them all.")
    ] = False,
    share_noise: Annotated[
        bool | None, typer.Option("--share-noise/--own-noise", help="With a fingerprint: agree to share, or do not.")
    ] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Unpin the site called NAME.")] = False,
    folder: HomePath = _DEFAULT_HOME,
) -> None:
    """Confirm the roster and so agree to share the noise, or pin one key. Without arguments, show the keys."""
    from . import site_trust

    home = _open(folder)
    if share_noise is not None and not (roster and words):
        raise ConfigError("--share-noise and --own-noise go with --roster FINGERPRINT")
    if roster and remove:
        raise ConfigError("give --roster or --remove, not both")
    match words or []:
        case [] if roster:
            site_trust.show_roster(home)
        case [*groups] if roster:
            site_trust.confirm_roster(home, " ".join(groups), share_noise)
        case []:
            site_trust.show_pins(home)
        case [site] | [site, _] if remove:
            site_trust.unpin(home, site)
        case [site, key]:
            site_trust.pin(home, site, key)
        case _:
            raise ConfigError("give --roster and a fingerprint, or another site's name and its key")


@app.command()
def audit(study_id: Annotated[str | None, typer.Argument()] = None, folder: HomePath = _DEFAULT_HOME) -> None:
    """Show what left the site, for which study and at what cost. Fails if the log was edited."""
    from covey.site.recovery import lost_checkpoints
    from covey_core.privacy.accounting import epsilon_for

    from .display import print_table

    home = _open(folder)
    edited = home.ledger.audit.first_edit()
    if edited is not None:
        raise ConfigError(f"the audit log was edited: entry {edited} was changed, or the one before it removed")
    entries = [entry for entry in home.ledger.audit.entries() if study_id in (None, entry.study)]
    rows = (
        [
            one.time,
            one.study or "",
            one.event,
            f"{float(one.rho):.3g}" if one.rho else "",
            one.n_bytes or "",
            one.detail,
        ]
        for one in entries
    )
    print_table(["time", "study", "event", "rho", "bytes", "detail"], rows)
    print()
    delta = home.config().policy.max_delta
    by_study = defaultdict(list)
    for entry in entries:
        by_study[entry.study].append(entry)
    for study, own in by_study.items():
        if study and (sent := [one for one in own if one.n_bytes]):
            rho = sum((one.rho for one in own), Fraction())
            cost = f"epsilon {epsilon_for(rho, delta):.3g} at delta {delta:g}" if rho else "no noise, so no guarantee"
            print(f"Study {study}: {len(sent)} answer(s), {sum(one.n_bytes for one in sent):,} bytes; {cost}.")
    if lost_checkpoints(home) or home.ledger.owes():
        raise ConfigError("the ledger lacks its latest entries or charges: it was edited, or is an older copy")
    print("The log is intact.")


@app.command()
def backup(file: Path, folder: HomePath = _DEFAULT_HOME) -> None:
    """Save the site's settings, secrets and ledger in one file. The agent may be running."""
    from covey.site.recovery import back_up

    back_up(_open(folder), file)
    print(f"Wrote {file}. It holds the site's secrets.")


@app.command()
def restore(file: Path, folder: HomePath = _DEFAULT_HOME) -> None:
    """Restore a backup into an empty folder. The site then waits for `resume`."""
    from covey.site import recovery

    recovery.restore(_open(folder), file)
    print(f"Restored {folder}. Studies that were open are void; go on with `covey site resume`.")


@app.command()
def resume(
    spent: Annotated[float | None, typer.Option(min=0, max=1e6, help="The epsilon spent since the backup.")] = None,
    folder: HomePath = _DEFAULT_HOME,
) -> None:
    """Take studies again after a restore. Spending that the ledger forgot is charged to the site."""
    from covey.site import recovery

    forgotten = recovery.resume(_open(folder), spent)
    print(f"Resumed; forgotten spending of rho {float(forgotten):.3g} was charged.")
