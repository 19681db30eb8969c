"""Whether a study would misread a site's data so badly that a person should look before it is approved.

Levels, ranges and missing codes are the analyst's to choose, and the analyst sees whether a study is held. So the
decision is a release like any other: it has noise, is paid for from the study's budget, and is made once.
"""

import numpy as np

from covey_core.privacy.accounting import NoisePlan
from covey_core.privacy.noise import add_noise
from covey_core.queries.query import CHECK_PARTS
from covey_core.study import Study

from ..tables.reading import Reading

_ROWS_PER_ODD_CELL = 20  # More odd cells than this in one column hold a study.
_CAUTION = 3.5  # In σ, so that about 1 clean study in 4,000 is held at worst.


def seems_misread(reading: Reading, study: Study) -> bool:
    """One row moves `excess` by less than _ROWS_PER_ODD_CELL."""
    excess = _ROWS_PER_ODD_CELL * reading.n_odd - reading.n_checked
    if not study.private:
        return excess > 0
    noise = NoisePlan(study.privacy).noise_for(_ROWS_PER_ODD_CELL**2, CHECK_PARTS)
    return bool(add_noise(np.array([excess]), noise)[0] > _CAUTION * noise.sigma)
