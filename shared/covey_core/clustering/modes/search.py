"""What every step of the search for clusters is given."""

from dataclasses import dataclass

from covey_core.base.arrays import Floats
from covey_core.design.study import Study
from covey_core.disclosure.ranges import ColumnRanges
from covey_core.fitting.budget import Budget
from covey_core.fitting.scaling import Scaling
from covey_core.queries.space import Space

from .tuning import LevelTuning


@dataclass(frozen=True)
class Search:
    """A study, what is known of its columns, and its budget. Rows are counted as the search sees them, in a sample."""

    study: Study
    k: int | None  # The number of clusters, if the study sets it.
    ranges: ColumnRanges
    scaling: Scaling
    budget: Budget
    tuned: LevelTuning

    def mean_in(self, space: Space) -> Floats:
        """The mean of all rows, as a point of a space whose origin has been rounded."""
        mean: Floats = (self.scaling.space.fill - space.fill) * space.scale
        return mean
