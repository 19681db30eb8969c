"""What a clustering method provides: its settings, its steps and its rule."""

from abc import abstractmethod
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

from covey_core.base.documents import Document
from covey_core.base.errors import ModelError
from covey_core.design.study import Settings, Study
from covey_core.disclosure.clusters import ShownClusters, UnpublishedClusters
from covey_core.fitting.budget import Budget
from covey_core.fitting.steps import SHARED_KINDS, Steps
from covey_core.queries.groupings import Grouping


class ModelSettings(Settings):
    """The settings of a study whose result is a model."""

    asks = SHARED_KINDS
    words: ClassVar[str]  # They end "Rows were grouped by …" in the report's methods paragraph.

    @property
    def fewest_clusters(self) -> int:
        """The number of clusters for which there must be enough rows."""
        return 2


@dataclass(frozen=True)
class Marks:
    """What a rule adds to a feature's histogram, after the feature's transform."""

    runs: list[list[float]] = field(default_factory=list)  # [start, end] of each bar above the histogram.
    cuts: list[float] = field(default_factory=list)


class Rule(Document):
    """How a model assigns a row to a cluster. It is stored in the model file."""

    kind: str
    labels_every_row: ClassVar[bool] = False
    uses_distances: ClassVar[bool] = True  # So that the study's `scale` and `missing_values` apply.

    @abstractmethod
    def check(self, study: Study, n_clusters: int) -> None:
        """Raise ValueError unless it fits the study and has so many clusters."""

    @abstractmethod
    def grouping(self, study: Study) -> tuple[Grouping, Sequence[int]]:
        """The grouping by which sites apply it, and each group's cluster. One further group may be noise."""

    @abstractmethod
    def keeping(self, shown: Sequence[int]) -> Self:
        """The rule with only these clusters, renumbered in this order."""

    def published_for(self, shown: ShownClusters) -> Self:
        return self.keeping(shown.numbers.tolist())

    def describe(self, study: Study) -> list[str]:
        """Each cluster's region in words, if the rule has any."""
        return []

    @property
    def is_plain(self) -> bool:
        """Whether its words say enough to be worth a place in the report."""
        return False

    def marks(self, study: Study, feature: str) -> Marks:
        """What to draw on this feature's histogram."""
        return Marks()

    @property
    def marks_caption(self) -> str:
        """The sentence that explains its marks."""
        return ""

    def without(self, features: Collection[str]) -> tuple[Self, list[list[int]]]:
        """The rule that ignores these features, and for each of its clusters the old ones that it merges."""
        raise ModelError("only a model made by the index method has columns to collapse")


@dataclass(frozen=True)
class Method:
    """A clustering method. `steps` takes the study, its settings, the number of rows and the budget."""

    settings: type[ModelSettings]
    rule: type[Rule]
    steps: Callable[[Study, Any, float, Budget], Steps[UnpublishedClusters]]
