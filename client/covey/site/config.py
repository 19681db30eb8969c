"""`site.toml`: which data a site has, and what its operator allows."""

from fractions import Fraction
from pathlib import Path
from typing import Annotated

from pydantic import Field

from covey_core.documents import Document, Name
from covey_core.errors import Refusal
from covey_core.messages import Proposal
from covey_core.privacy.accounting import rho_for
from covey_core.study import Level, Study


class Dataset(Document):
    path: Path
    person: Name | None = None


class Policy(Document):
    auto_approve: bool = False
    levels: list[Level] = ["private"]
    share_rows: bool = False
    analysts: list[Name] | None = None
    lifetime_epsilon: Annotated[float, Field(ge=0.001, le=1e6)] = 10.0
    max_delta: Annotated[float, Field(ge=1e-30, le=0.01)] = 1e-6
    min_count: Annotated[int, Field(ge=1)] = 10

    @classmethod
    def allowing(cls, study: Study) -> "Policy":
        """What `simulate` and `demo` use as they stand in for an operator."""
        privacy = study.privacy
        return cls(
            auto_approve=True,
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
        if study.private and privacy.delta > self.max_delta:
            raise Refusal("delta", f"the study's delta is above policy.max_delta, {self.max_delta:g}")
        if privacy.min_count < self.min_count:
            raise Refusal("min_count", f"the study's min_count is below policy.min_count, {self.min_count}")


class SiteConfig(Document):
    name: Name
    coordinator: str
    ca_bundle: Path | None = None
    datasets: dict[Name, Dataset] = {}
    policy: Policy = Policy()
