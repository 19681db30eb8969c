"""Deciding on a study: the policy, the budget and the data are checked here, before anything is released."""

from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus

from filelock import BaseFileLock, FileLock

from covey_core.errors import CoordinatorError, DataError, Refusal, RefusalCode
from covey_core.messages import Proposal, RefusalNotice, Tasks
from covey_core.study import Study

from ..tables.columns import plain
from ..tables.dataset import Dataset
from ..tables.reading import Reading, read
from ..tables.sources import open_source
from . import dask_engine
from .checks import seems_misread
from .home import Home


def fetch_proposal(home: Home, study_id: str) -> Proposal:
    proposal = home.transport.get(f"/agent/studies/{study_id}", Proposal)
    if proposal.id != study_id:
        raise CoordinatorError(f"asked for study {study_id}, the coordinator sent {proposal.id}")
    return proposal


def pending_proposals(home: Home) -> list[Proposal]:
    tasks = home.transport.get("/agent/tasks", Tasks).tasks
    return [fetch_proposal(home, task.study) for task in tasks if task.step == "review"]


def _dataset(home: Home, study: Study) -> Dataset:
    if dataset := home.config().datasets.get(study.dataset):
        return dataset
    raise Refusal("dataset", f"{home.config_path} has no data set {study.dataset!r}")


def check_policy(home: Home, proposal: Proposal) -> None:
    """The checks that read no data."""
    policy = home.config().policy
    policy.check(proposal)
    dataset = _dataset(home, proposal.study)
    identifiers = {plain(name) for name in (dataset.person, dataset.id) if name}
    if named := [one for one in proposal.study.column_names if plain(dataset.map_of(one).source or one) in identifiers]:
        raise Refusal("column", f"{named[0]!r} identifies people, so no study may use it", named)
    if len(home.ledger.open_studies()) >= policy.max_open_studies:
        raise Refusal("busy", f"policy.max_open_studies is {policy.max_open_studies}")
    home.ledger.check_room(proposal, policy.lifetime_rho, dataset.origin)


@contextmanager
def _refusing_bad_data() -> Iterator[None]:
    try:
        yield
    except DataError as error:
        code: RefusalCode = "missing_column" if error.missing_columns else "unreadable"
        raise Refusal(code, str(error), error.missing_columns) from None


def inspect_data(home: Home, study: Study) -> Reading:
    """What the study would read, for the operator's eyes."""
    dataset = _dataset(home, study)
    with _refusing_bad_data():
        return dask_engine.survey(dataset, study) if dataset.engine == "dask" else read(open_source(dataset), study)


def _one_approval_at_a_time(home: Home) -> BaseFileLock:
    return FileLock(home.folder / "approval.lock")


def approve(home: Home, proposal: Proposal, *, by_policy: bool = False) -> bool:
    """Snapshot the rows, reserve the budget, and tell the coordinator. Repeating it only tells it again.

    Returns False if the policy leaves the study to the operator after all.
    """
    policy, dataset = home.config().policy, _dataset(home, proposal.study)
    checked = by_policy and policy.hold_misread
    with _one_approval_at_a_time(home):
        if home.ledger.entry(proposal.id) is None:
            # Without noise, two cohorts that differ by one patient show that patient.
            if checked and (
                home.ledger.was_held(proposal.id) or (proposal.study.cohort and not proposal.study.private)
            ):
                return False
            try:
                with _refusing_bad_data():
                    reading = home.snapshots.take(proposal.id, proposal.study, dataset)
                home.ledger.check_room(proposal, policy.lifetime_rho, dataset.origin)
                if checked and seems_misread(reading, proposal.study):
                    home.ledger.hold(proposal, dataset.origin)
                    return False
                by = "policy" if by_policy else "the operator"
                home.ledger.approve(proposal, policy.lifetime_rho, by, dataset.origin, checked=checked)
            finally:
                if home.ledger.entry(proposal.id) is None:
                    home.snapshots.delete(proposal.id)
    confirm(home, proposal)
    return True


def close_forgotten(home: Home) -> None:
    """A coordinator that was restored, or that revoked the site, will never close the studies that it has lost."""
    for study_id in home.ledger.open_studies():
        try:
            fetch_proposal(home, study_id)
        except CoordinatorError as error:
            if error.status != HTTPStatus.NOT_FOUND:
                raise
            close(home, study_id)


def sweep(home: Home) -> None:
    with _one_approval_at_a_time(home):
        home.snapshots.keep_only(home.ledger.open_studies())


def confirm(home: Home, proposal: Proposal) -> None:
    entry = home.ledger.entry(proposal.id)
    if entry is None or not entry.open or entry.proposal.digest != proposal.digest:
        raise Refusal("protocol", f"study {proposal.id} was approved before with other content, or has ended")
    try:
        home.transport.post(f"/agent/studies/{proposal.id}/approval")
    except CoordinatorError as error:
        if error.status in (HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT):  # Too late, so no task will ever close it.
            close(home, proposal.id)
        raise


def close(home: Home, study_id: str) -> None:
    """Answer no more, free the unspent budget and delete the snapshot."""
    home.ledger.end(study_id)
    home.snapshots.delete(study_id)


def refuse(home: Home, study_id: str, refusal: Refusal) -> None:
    """A refusal is final, so that a coordinator cannot probe a site by one failure after another."""
    close(home, study_id)
    notice = RefusalNotice(code=refusal.code, columns=refusal.columns)
    home.ledger.note(study_id, "refused", " ".join([notice.code, *map(repr, notice.columns)]))
    home.transport.post(f"/agent/studies/{study_id}/refusal", notice)


def describe(proposal: Proposal) -> str:
    """What an operator agrees to."""
    study, privacy = proposal.study, proposal.study.privacy
    if study.private:
        terms = f"private: totals with noise, epsilon {privacy.epsilon:g}, delta {privacy.delta:g}"
    else:
        terms = "EXACT: totals without noise. This trusts the coordinator, since a total over one row is that row"
    if study.report.site_shares:
        terms += ". This site's share of each cluster is published"
    if study.shares_rows:
        terms += ". SAMPLED ROWS also leave this site, unmasked"
    return "\n".join(
        [
            f"Study {proposal.id}: {study.name!r} from {proposal.analyst!r}",
            f"  data set  {study.dataset}",
            f"  features  {', '.join(study.features)}",
            *([f"  described {', '.join(study.describe)}"] if study.describe else []),
            *(f"  cohort    {name} {condition}" for name, condition in study.cohort.items()),
            f"  method    {study.method.name}",
            f"  sites     {', '.join(proposal.sites)} (at least {proposal.quorum})",
            f"  privacy   {terms}",
            f"  people    groups under {privacy.min_count} are hidden; {privacy.rows_per_person} row(s) each",
            f"  hash      {proposal.digest}",
        ]
    )
