"""What a count publishes."""

from typing import Any, Self

from covey_core.base.documents import Document, Name
from covey_core.disclosure.cohort import Completeness
from covey_core.disclosure.counts import PublishedCount
from covey_core.tasks.result import ResultFile


class FlowStep(Document):
    """One of the cohort's conditions, applied to the rows that meet all those before it."""

    column: Name
    condition: str  # In words, such as "is at least 18".
    excluded: PublishedCount
    remaining: PublishedCount


class CountFile(ResultFile):
    """A cohort's flow, and the completeness of its columns."""

    everyone: PublishedCount  # Before any condition.
    flow: list[FlowStep]
    cohort: PublishedCount
    completeness: dict[Name, Completeness]  # By column.
    usable: Completeness | None  # The rows with enough values to be clustered; null without features.
    cohort_by_site: dict[Name, PublishedCount]  # Empty without `report.site_shares`.

    @classmethod
    def assemble(cls, published: dict[str, Any]) -> Self:
        study = published["study"]
        figures = published.pop("cohort")
        everyone, *remaining = figures["remaining"]
        steps = zip(study.cohort.items(), figures["excluded"], remaining, strict=True)
        sites = published["sites"] if study.report.site_shares else []
        return cls(
            everyone=everyone,
            flow=[
                FlowStep(column=name, condition=str(condition), excluded=excluded, remaining=left)
                for (name, condition), excluded, left in steps
            ],
            cohort=figures["remaining"][-1],
            completeness=dict(zip(study.all_features, figures["columns"], strict=True)),
            usable=figures["usable"],
            cohort_by_site=dict(zip(sites, figures["by_site"], strict=True)),
            **published,
        )
