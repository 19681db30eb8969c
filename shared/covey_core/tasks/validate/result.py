"""What a validation publishes."""

from covey_core.base.documents import Document


class Comparison(Document):
    """New rows against those that a frozen model was made from. Lists are per cluster."""

    frozen_shares: list[float]
    frozen_distances: list[float | None]
    shifts: list[list[float | None]]  # Per column: how far the new rows' mean is from the centre, as a distance.
    shift_margins: list[list[float | None]]
    population_shift: float  # The population stability index of the clusters' shares.
