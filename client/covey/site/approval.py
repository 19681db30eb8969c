"""Deciding on a study: the policy, the budget and the data are checked here, before anything is released."""

from http import HTTPStatus

from filelock import FileLock

from covey_core.errors import CoordinatorError, DataError, Refusal
from covey_core.messages import Proposal, RefusalNotice, Tasks
from covey_core.study import Study

from ..tables.reading import Reading, read
from .config import Dataset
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
    home.ledger.check_room(proposal, policy.lifetime_rho, _dataset(home, proposal.study).path)


def read_data(home: Home, study: Study) -> Reading:
    dataset = _dataset(home, study)
    try:
        return read(dataset.path, study, dataset.person)
    except DataError as error:
        raise Refusal(
            "missing_column" if error.missing_columns else "unreadable", str(error), error.missing_columns
        ) from None


def approve(home: Home, proposal: Proposal, reading: Reading, by: str) -> None:
    """Snapshot the rows, reserve the budget, and tell the coordinator. Repeating it only tells it again."""
    with FileLock(home.folder / "approval.lock"):  # The agent and the operator must not both take a snapshot.
        entry = home.ledger.entry(proposal.id)
        if entry is None:
            home.snapshots.save(proposal.id, reading)
            try:
                home.ledger.approve(
                    proposal, home.config().policy.lifetime_rho, by, _dataset(home, proposal.study).path
                )
            except Refusal:
                home.snapshots.delete(proposal.id)
                raise
    confirm(home, proposal)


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
    if study.shares_rows:
        terms += ". SAMPLED ROWS also leave this site, unmasked"
    return "\n".join(
        [
            f"Study {proposal.id}: {study.name!r} from {proposal.analyst!r}",
            f"  data set  {study.dataset}",
            f"  features  {', '.join(study.features)}",
            f"  method    {study.method.name}",
            f"  sites     {', '.join(proposal.sites)} (at least {proposal.quorum})",
            f"  privacy   {terms}",
            f"  people    groups under {privacy.min_count} are hidden; {privacy.rows_per_person} row(s) each",
            f"  hash      {proposal.digest}",
        ]
    )
