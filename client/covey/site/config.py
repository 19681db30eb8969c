"""`site.toml`: which data a site has, and what its operator allows."""

from fractions import Fraction
from pathlib import Path
from typing import Annotated

from pydantic import Field

from covey_core.devices import Device
from covey_core.documents import Document, Name
from covey_core.errors import Refusal
from covey_core.messages import Proposal
from covey_core.privacy.accounting import rho_for
from covey_core.study import Level, Study

from ..tables.dataset import Dataset


class Policy(Document):
    auto_approve: bool = False
    hold_misread: bool = True  # Leave a study to the operator if it seems to misread the data.
    levels: list[Level] = ["private"]
    share_rows: bool = False
    site_shares: bool = False
    analysts: list[Name] | None = None
    columns: list[Name] | None = None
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
            hold_misread=False,
            site_shares=study.report.site_shares,
            levels=[privacy.level],
            share_rows=study.shares_rows,
            lifetime_epsilon=privacy.epsilon,
            max_delta=privacy.delta,
            min_count=privacy.min_count,
        )

    @property
    def lifetime_rho(self) -> Fraction:
        return rho_for(self.lifetime_epsilon, self.max_delta)

    def check(self, proposal: Proposal) -> None:
        study, privacy = proposal.study, proposal.study.privacy
        if self.analysts is not None and proposal.analyst not in self.analysts:
            raise Refusal("analyst", f"policy.analysts does not list {proposal.analyst!r}")
        if privacy.level not in self.levels:
            raise Refusal("level", f"policy.levels does not list {privacy.level!r}")
        if study.shares_rows and not self.share_rows:
            raise Refusal("rows", "the study asks for sampled rows, and policy.share_rows is false")
        if study.report.site_shares and not self.site_shares:
            raise Refusal("site_shares", "the study shows each site's share, and policy.site_shares is false")
        if self.columns is not None and (others := [name for name in study.column_names if name not in self.columns]):
            raise Refusal("column", f"policy.columns does not list {others[0]!r}", others)
        if proposal.quorum < self.min_sites:
            raise Refusal(
                "min_sites", f"the study could go on with fewer sites than policy.min_sites, {self.min_sites}"
            )
        if study.private and privacy.delta > self.max_delta:
            raise Refusal("delta", f"the study's delta is above policy.max_delta, {self.max_delta:g}")
        if privacy.min_count < self.min_count:
            raise Refusal("min_count", f"the study's min_count is below policy.min_count, {self.min_count}")


class SiteConfig(Document):
    name: Name
    coordinator: str
    ca_bundle: Path | None = None
    device: Device = "auto"
    datasets: dict[Name, Dataset] = {}
    policy: Policy = Policy()
