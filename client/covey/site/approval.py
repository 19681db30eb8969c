"""Deciding on a study: the policy, the budget and the data are checked here, before anything is released."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http import HTTPStatus

from filelock import BaseFileLock, FileLock

from covey.tables.dataset import Dataset
from covey.tables.forms import missing_columns
from covey_core.base.errors import ConfigError, CoordinatorError, NotUnderstood, Refusal
from covey_core.design.study import Study
from covey_core.privacy.roster import MIN_SITES_TO_SHARE_NOISE
from covey_core.privacy.timing import Delay, hidden_by, too_heavy_to_read
from covey_core.wire.messages import Assignments, Proposal, RefusalNotice
from covey_core.wire.outlook import NoiseOutlook

from . import datasets
from .config import SiteConfig
from .home import Home
from .ledger import Terms
from .snapshots import Draft

log = logging.getLogger(__name__)

_MAX_READINGS = 10  # Unasked, for one study. A reading that kills the agent must not do so at every start.


def fetch_proposal(home: Home, study_id: str) -> Proposal:
    """The study as the coordinator proposes it. Raises NotUnderstood if it needs a later release."""
    proposal = home.transport.get(f"/agent/studies/{study_id}", Proposal)
    if proposal.id != study_id:
        raise CoordinatorError(f"asked for study {study_id}, the coordinator sent {proposal.id}")
    return proposal


def fetch_outlook(home: Home, study_id: str) -> NoiseOutlook | None:
    """What the coordinator claims about the study's noise, if anything. One before 0.3.0 has no such route."""
    try:
        return home.transport.get(f"/agent/studies/{study_id}/noise", NoiseOutlook)
    except CoordinatorError:
        return None


def pending_proposals(home: Home) -> list[Proposal]:
    """The studies that wait for the site's approval. One that cannot be read must not hide the others."""
    proposals = []
    for task in home.transport.get("/agent/tasks", Assignments).tasks:
        if task.step != "review":
            continue
        try:
            proposals.append(fetch_proposal(home, task.study))
        except NotUnderstood as problem:
            log.warning("Study %s cannot be approved: %s", task.study, problem)
    return proposals


def dataset_of(config: SiteConfig, study: Study) -> Dataset:
    """The data set that the study names. Raises Refusal if there is none."""
    if dataset := config.datasets.get(study.dataset):
        return dataset
    raise Refusal("dataset", f"site.toml has no data set {study.dataset!r}")


def terms_for(home: Home, config: SiteConfig, proposal: Proposal) -> Terms:
    """The terms that an approval would have now."""
    name = proposal.study.dataset
    unit = datasets.require_unit(name, dataset_of(config, proposal.study))
    n_pinned = len(home.ledger.pins().keys() & proposal.sites)
    shared_noise = bool(config.policy.shared_noise) and 1 + n_pinned >= MIN_SITES_TO_SHARE_NOISE
    return Terms(config.account(name), unit, shared_noise)


def check_policy(home: Home, config: SiteConfig, proposal: Proposal) -> None:
    """Raise any refusal of a proposal that could be read. None reads data, so none can tell about a person."""
    study = proposal.study
    config.policy.check(proposal)
    dataset = dataset_of(config, study)
    if named := [name for name in study.column_names if datasets.identifies_people(dataset, name)]:
        raise Refusal("column", f"{named[0]!r} identifies people, so no study may use it", named)
    if len(home.ledger.open_studies()) >= config.policy.max_open_studies:
        raise Refusal("busy", f"policy.max_open_studies is {config.policy.max_open_studies}")
    home.ledger.check_room(proposal, config.account(study.dataset))
    if problem := too_heavy_to_read(study):
        raise Refusal("work", problem)
    if dataset.settled and (missing := missing_columns(dataset, study)):
        raise Refusal("missing_column", f"data set {study.dataset!r} has no column {missing[0]!r}", missing)


@dataclass(frozen=True)
class Review:
    """A proposal, with the very rows and terms that an approval would give it."""

    proposal: Proposal
    terms: Terms
    draft: Draft


@contextmanager
def reviewing(home: Home, config: SiteConfig, proposal: Proposal) -> Iterator[Review]:
    """For the operator, who sees any fault of the data as an error. Unless approved, the rows are deleted after."""
    study = proposal.study
    check_policy(home, config, proposal)
    terms = terms_for(home, config, proposal)
    with home.snapshots.drafting() as draft:
        with hidden_by(Delay.after_reading(study)):
            draft.fill(study, dataset_of(config, study))
        home.ledger.set_faulty(study.dataset, False)
        yield Review(proposal, terms, draft)


def approve(home: Home, review: Review) -> None:
    """Keep the rows that the operator was shown, reserve the budget, and tell the coordinator."""
    proposal = review.proposal
    with _keeping_rows_if_approved(home, review):
        home.ledger.approve(proposal, review.terms, "the operator")
    confirm(home, proposal)


def approve_unasked(home: Home, proposal: Proposal) -> str | None:
    """Approve by policy, or else return why the study waits for the operator. Raises Refusal or NotReady."""
    config = home.config()
    study = proposal.study
    check_policy(home, config, proposal)
    dataset = dataset_of(config, study)
    datasets.require_ready(home, study.dataset, dataset)
    if reason := config.policy.why_ask(proposal):
        return reason
    held = "it seems to misread the data, or its rows could not be stored"
    if home.ledger.was_held(proposal.id):
        return held
    terms = terms_for(home, config, proposal)
    tries = home.ledger.begin_reading(proposal, terms.account)
    if tries > _MAX_READINGS:
        home.ledger.hold(proposal.id, "the study's rows could not be stored")
        return held
    with home.snapshots.drafting() as draft:
        with _waiting_after_a_fault(home, study.dataset), hidden_by(Delay.after_reading(study).on_try(tries)):
            draft.fill(study, dataset)
        with _keeping_rows_if_approved(home, Review(proposal, terms, draft)):
            approved = home.gate.admit(proposal, terms, draft.reading if config.policy.hold_misread else None)
    if not approved:
        return held
    confirm(home, proposal)
    return None


@contextmanager
def _waiting_after_a_fault(home: Home, name: str) -> Iterator[None]:
    """A refusal would tell about the rows, and so would the same failure in one study after another."""
    try:
        yield
    except (ConfigError, OSError):  # The cluster or the snapshot's disk has failed, and may come back.
        raise
    except Exception as error:
        home.ledger.set_faulty(name, True)
        cause = type(error).__name__  # Its message may quote a cell, and logs travel.
        raise datasets.NotReady(f"data set {name!r} could not be read ({cause}); run `covey site check`") from None


def _one_approval_at_a_time(home: Home) -> BaseFileLock:
    return FileLock(home.folder / "approval.lock")


@contextmanager
def _keeping_rows_if_approved(home: Home, review: Review) -> Iterator[None]:
    """The rows are in place first, so that a crash leaves no approval without them."""
    study_id = review.proposal.id
    with _one_approval_at_a_time(home):
        if home.ledger.entry(study_id):
            raise ConfigError(f"study {study_id} has been approved meanwhile")
        home.snapshots.keep(review.draft, study_id)
        try:
            yield
        finally:
            if home.ledger.entry(study_id) is None:
                home.snapshots.delete(study_id)


def confirm(home: Home, proposal: Proposal) -> None:
    """Tell the coordinator of an approval. It may be repeated."""
    entry = home.ledger.entry(proposal.id)
    if entry is None or not entry.open or entry.proposal.digest != proposal.digest:
        raise Refusal("protocol", f"study {proposal.id} was approved before with other content, or has ended")
    try:
        home.transport.post(f"/agent/studies/{proposal.id}/approval", shared_noise=entry.shared_noise)
    except CoordinatorError as error:
        if error.status in (HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT):  # Too late, so no task will ever close it.
            close(home, proposal.id)
        raise


def close(home: Home, study_id: str) -> None:
    """Answer no more, free the unspent budget and delete the snapshot."""
    home.ledger.end(study_id)
    home.snapshots.delete(study_id)


def close_forgotten(home: Home) -> None:
    """Close the studies that the coordinator has lost in a restore, since it will never close them."""
    for study_id in home.ledger.open_studies():
        try:
            fetch_proposal(home, study_id)
        except NotUnderstood:  # After a downgrade. The study's next task refuses it.
            continue
        except CoordinatorError as error:
            if error.status != HTTPStatus.NOT_FOUND:
                raise
            close(home, study_id)


@contextmanager
def closing_all_if_shut_out(home: Home) -> Iterator[None]:
    """Close every study if the token is revoked. The site hears of no more ends, and would keep its snapshots."""
    try:
        yield
    except CoordinatorError as error:
        if error.status == HTTPStatus.UNAUTHORIZED and not home.has_newer_token():
            for study_id in home.ledger.open_studies():
                close(home, study_id)
            sweep(home)
        raise


def sweep(home: Home) -> None:
    """Delete the snapshots that belong to no open study."""
    with _one_approval_at_a_time(home):
        home.snapshots.keep_only(home.ledger.open_studies())


def refuse(home: Home, study_id: str, refusal: Refusal) -> None:
    """Close a study and say why. It is final, so that a coordinator cannot probe by one failure after another."""
    close(home, study_id)
    notice = RefusalNotice(code=refusal.code, columns=refusal.columns)
    home.ledger.note(study_id, "refused", " ".join([notice.code, *map(repr, notice.columns)]))
    home.transport.post(f"/agent/studies/{study_id}/refusal", notice)
