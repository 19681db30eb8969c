"""`site.toml`: which data a site has, and what its operator allows."""

from fractions import Fraction
from pathlib import Path
from typing import Annotated

from pydantic import Field

from covey.tables.dataset import Dataset
from covey_core.base.documents import Document, Name, added_later
from covey_core.base.errors import Refusal
from covey_core.design.privacy import Level
from covey_core.design.study import Study
from covey_core.engine.devices import Device
from covey_core.privacy.accounting import rho_for
from covey_core.privacy.timing import Delay
from covey_core.wire.messages import Proposal

from .budget import Account

_LONGEST_UNASKED_DELAY = 60  # Seconds after reading. Far below the default time limit of other studies' rounds.


class Policy(Document):
    """The `[policy]` table: which studies the site allows, and which of them it approves unasked."""

    auto_approve: bool = False
    auto_approve_epsilon: Annotated[float, Field(ge=0.001, le=1_000)] = 2.0  # A study's default.
    auto_approve_exact: bool = False
    hold_misread: bool = True  # Leave a study to the operator if it seems to misread the data.
    levels: list[Level] = ["private"]
    share_rows: bool = False
    site_shares: bool = False
    shared_noise: bool | None = None  # None is no consent yet. Confirming the roster gives it, unless this is false.
    analysts: list[Name] | None = None
    columns: list[Name] | None = None
    list_columns: bool = added_later(False)  # Show analysts the names of the data sets and of their columns.
    min_sites: Annotated[int, Field(ge=1)] = 1
    max_open_studies: Annotated[int, Field(ge=1)] = 20
    lifetime_epsilon: Annotated[float, Field(ge=0.001, le=1e6)] = 10.0
    max_delta: Annotated[float, Field(ge=1e-30, le=0.01)] = 1e-6
    min_count: Annotated[int, Field(ge=1)] = 10

    @classmethod
    def allowing(cls, study: Study) -> "Policy":
        """What `simulate` and `demo` use as they stand in for an operator."""
        privacy = study.privacy
        return cls(
            auto_approve=True,
            auto_approve_epsilon=privacy.epsilon,
            auto_approve_exact=not study.private,
            hold_misread=False,
            site_shares=True,
            shared_noise=True,
            levels=[privacy.level],
            share_rows=study.shares_rows,
            lifetime_epsilon=privacy.epsilon,
            max_delta=privacy.delta,
            min_count=privacy.min_count,
        )

    @property
    def lifetime_rho(self) -> Fraction:
        """The lifetime budget as ρ, in which studies add up."""
        return rho_for(self.lifetime_epsilon, self.max_delta)

    def allows_column(self, name: str) -> bool:
        """Whether a study may name this column, in this very spelling."""
        return self.columns is None or name in self.columns

    def check(self, proposal: Proposal) -> None:
        """Raise Refusal unless the policy allows the study."""
        study = proposal.study
        privacy = study.privacy
        if self.analysts is not None and proposal.analyst not in self.analysts:
            raise Refusal("analyst", f"policy.analysts does not list {proposal.analyst!r}")
        if privacy.level not in self.levels:
            raise Refusal("level", f"policy.levels does not list {privacy.level!r}")
        if study.shares_rows and not self.share_rows:
            raise Refusal("rows", "the study asks for sampled rows, and policy.share_rows is false")
        if study.report.site_shares and not self.site_shares:
            raise Refusal("site_shares", "the study shows each site's share, and policy.site_shares is false")
        # The only site of a federation is left to `why_ask`, so that its operator can still approve a study.
        picked_out = len(proposal.sites) > 1 or study.federation.sites is not None
        if proposal.quorum == 1 and picked_out and not self.site_shares:
            raise Refusal("site_shares", "the study could run on this site alone, and policy.site_shares is false")
        if others := [name for name in study.column_names if not self.allows_column(name)]:
            raise Refusal("column", f"policy.columns does not list {others[0]!r}", others)
        if proposal.quorum < self.min_sites:
            raise Refusal(
                "min_sites", f"the study could go on with fewer sites than policy.min_sites, {self.min_sites}"
            )
        if study.private and privacy.delta > self.max_delta:
            raise Refusal("delta", f"the study's delta is above policy.max_delta, {self.max_delta:g}")
        if privacy.min_count < self.min_count:
            raise Refusal("min_count", f"the study's min_count is below policy.min_count, {self.min_count}")

    def why_ask(self, proposal: Proposal) -> str | None:
        """Why a study that the policy allows needs the operator's approval, or None if it does not."""
        study = proposal.study
        if not study.private and not self.auto_approve_exact:
            return "it is exact, and policy.auto_approve_exact is false"
        if study.private and not self.auto_approve:
            return "policy.auto_approve is false"
        if study.private and study.privacy.epsilon > self.auto_approve_epsilon:
            return f"its epsilon is above policy.auto_approve_epsilon, {self.auto_approve_epsilon:g}"
        if Delay.after_reading(study).mean > _LONGEST_UNASKED_DELAY:
            return "its random delays would hold up the site's other studies"
        if proposal.quorum == 1 and not self.site_shares:
            return "its figures would be this site's alone, and policy.site_shares is false"
        return None


class SiteConfig(Document):
    """The whole of `site.toml`."""

    name: Name
    coordinator: str
    ca_bundle: Path | None = None
    device: Device = "auto"
    datasets: dict[Name, Dataset] = {}
    policy: Policy = Policy()

    def account(self, name: str) -> Account:
        """The budget that this data set draws on."""
        populations = {other: one.population for other, one in self.datasets.items() if one.population}
        return Account(self.policy.lifetime_rho, name, self.datasets[name].origin, populations)
