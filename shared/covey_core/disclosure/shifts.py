"""How far new rows' means lie from a frozen model's centres."""

from dataclasses import dataclass

import numpy as np

from covey_core.base.arrays import Floats, Integers
from covey_core.design.study import Study

from .clusters import listed
from .means import Profiles, safe_centers
from .raw import Raw
from .significance import Z


@dataclass(frozen=True, repr=False)
class RawShifts(Raw):
    """The new rows' profiles beside the frozen centres, which are (clusters, study columns) in the data's units."""

    groups: Profiles
    group_of_cluster: Integers
    frozen_centers: Floats
    frozen_margins: Floats
    scale: Floats

    def publish(self, study: Study, notes: list[str]) -> dict[str, list[list[float | None]]]:
        encoding = study.encoding
        groups = self.groups
        order = self.group_of_cluster
        centers = encoding.from_data_units(self.frozen_centers)
        means = safe_centers(encoding, groups.centers, groups.observed, study.privacy, screened=groups.screened)[order]
        shifts = ((means - centers) * self.scale).round(2)

        frozen_ends = encoding.from_data_units(self.frozen_centers + np.nan_to_num(self.frozen_margins))
        frozen_errors = (frozen_ends - centers) / Z
        shares = means % 1  # A share's true variance would give back the count that was blurred.
        variances = np.where(encoding.level_of >= 0, shares * (1 - shares), groups.variances[order])
        n_values = groups.observed[order]
        if groups.screened:  # The margin would give back their exact number, and so how few values are missing.
            n_values = (n_values / study.privacy.min_rows).round() * study.privacy.min_rows
        errors = np.sqrt(groups.errors[order] ** 2 + variances / n_values.clip(1) + frozen_errors**2)
        margins = np.where(np.isnan(shifts), np.nan, (Z * errors * self.scale).round(2))
        return {"shifts": list(map(listed, shifts)), "shift_margins": list(map(listed, margins))}
