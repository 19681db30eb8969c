"""The tuned numbers of `index`, in the order of its steps.

A number is Derived, with its derivation, or Arbitrary: a nearby value would do, and its comment says what it trades
off. None is on record as fitted to a benchmark.
"""

import math
from dataclasses import dataclass

from covey_core.queries.query import MAX_ENTRIES, MAX_NOISY_ENTRIES


@dataclass(frozen=True)
class LevelTuning:
    """The numbers that differ between the two privacy levels."""

    sample_rows: float  # The clusters are sought in a sample of at least so many rows.
    range_per_padding: int  # The bins reach beyond each end of the central range by its width over this.
    max_entries: int  # In one round.
    n_slots: int  # That fingerprints are hashed to. A prime, so that random multipliers make a universal hash.
    n_passes: int  # The most times that the rows are hashed.
    max_vote_entries: int  # In the query that counts the frequent slots' primary clusters.


EXACT = LevelTuning(
    sample_rows=500_000,  # Arbitrary: a larger sample shows smaller clusters, and takes longer.
    range_per_padding=10,  # Arbitrary: more padding keeps more of the tails, in wider bins.
    max_entries=MAX_ENTRIES,  # Derived: the limit that sites enforce.
    n_slots=65_521,  # Arbitrary: the largest prime below 2^16. More slots mean fewer collisions and a longer answer.
    n_passes=8,  # Arbitrary: each pass parts more fingerprints, and takes up to two rounds.
    max_vote_entries=MAX_ENTRIES // 2,  # Arbitrary: more lets a wide table have more clusters, in a longer answer.
)
PRIVATE = LevelTuning(
    sample_rows=math.inf,  # Arbitrary: no sample, which would save time but shrink the counts and not the noise.
    range_per_padding=4,  # Arbitrary: more padding than at the exact level, since noise hides a column's tails.
    max_entries=MAX_NOISY_ENTRIES,  # Derived: the limit that sites enforce.
    n_slots=1_021,  # Arbitrary: the largest prime below 2^10. Each slot's noise is another chance of a false alarm.
    n_passes=2,  # Arbitrary: each pass leaves less budget for the clusters' centres.
    max_vote_entries=MAX_NOISY_ENTRIES // 8,  # Arbitrary: each entry's noise takes time to draw.
)

# Budget shares, each of what is unspent at that step. What they leave measures the clusters.

# Arbitrary: more finds shallower valleys, and leaves less for the fingerprints and the centres.
DENSITIES_BUDGET_SHARE = 0.45
# Arbitrary: for the slots' counts. More finds rarer fingerprints.
SLOTS_BUDGET_SHARE = 0.15
# Arbitrary: for the slots' counts where a slot's number gives its fingerprint, so that no votes need paying for.
REVERSIBLE_SLOTS_BUDGET_SHARE = 0.35
# Arbitrary: for the votes. More lets a smaller cluster's fingerprint be read in more columns.
VOTES_BUDGET_SHARE = 0.4

# Telling counts from chance.

# Arbitrary: how many of a query's entries may stand out by chance, on average. More finds fainter and falser clusters.
FALSE_ALARMS = 0.02

# Bin densities (densities.py).

# Arbitrary: the share of the rows that a central range may leave out at each end. More gives finer bins to the rest.
TAIL_SHARE = 0.005
# Arbitrary: n rows get this many times √n bins. More bins show narrower gaps, with fewer rows in each.
BINS_PER_ROOT_ROW = 2
# Arbitrary: an average bin holds at least so many of the noise's standard deviations. More means coarser bins.
BIN_SIGNAL_TO_NOISE = 2
# Arbitrary: with fewer than 16 bins there is hardly room for two peaks and a valley.
MIN_DEPTH = 4
# Arbitrary: the paper's depths are 10 to 15. Each one more doubles the answer.
MAX_DEPTH = 10
# Arbitrary: a chosen depth stays this far below the deepest that fits a round, which shortens wide tables' answers.
SPARE_DEPTH = 2

# Combs, which whole numbers leave in fine bins (primary.py). A tooth is a bin that stands out from the noise.

# Arbitrary: a column with at most so many neighbouring values is a flag or a grade, whose values stand alone as levels
# do. With more, its steps are filled in.
MAX_SCORE_VALUES = 5
# The others are for steps that a column's decimals do not show.
# Arbitrary: fewer teeth are taken for clusters. A lower number would smooth away a few evenly spaced clusters.
COMB_MIN_TEETH = 8
# Arbitrary: the most teeth, as a share, that may touch the next. More would smooth columns that have real gaps.
COMB_MAX_TOUCHING = 0.25
# Arbitrary: the least share of the teeth that keep the usual spacing. Less would smooth irregular peaks.
COMB_MIN_REGULAR = 0.75

# The background: rows of no cluster, spread evenly (background.py).

# Arbitrary: a column that spans fewer bins is too short to show a background.
BACKGROUND_MIN_BINS = 8
# Arbitrary: it is measured in the emptiest tenth of a column's span. A wider window is steadier, but needs a wider gap.
BACKGROUND_WINDOWS = 10
# Arbitrary: it must be so many times the noise floor, at about which any tail ends. More misses thin backgrounds.
BACKGROUND_OVER_NOISE_FLOOR = 2.5
# Arbitrary: an even spread of more of the rows than this is a wide cluster, and not background.
BACKGROUND_MAX_SHARE = 0.4
# Arbitrary: the column at this quantile tells the number of background rows. A low one is safe from wide clusters.
BACKGROUND_QUANTILE = 0.25
# Arbitrary: another column may have so many times that number, since the emptiest window reads low.
BACKGROUND_SLACK = 1.25
# Arbitrary: a dense bin holds so many times the background, and more than chance adds. More trims more of the tails.
DENSE_OVER_BACKGROUND = 1.5

# Valleys (valleys.py, primary.py).

# Arbitrary: in bins, and even. Narrower dips come from values that were rounded.
VALLEY_WIDTHS = (2, 4, 8)
# Arbitrary: above the background, a valley's lower peak is so many times as dense. Less cuts at shallower dips.
PEAK_OVER_VALLEY = 4
# Arbitrary: the same with the background counted in, so that ripples in the background are not valleys.
PEAK_OVER_VALLEY_WITH_BACKGROUND = 2
# Arbitrary: once so many columns have gaps, mere dips are not cut. More risks splitting a wide cluster.
ENOUGH_COLUMNS_WITH_GAPS = 6
# Arbitrary: the background that a run's padding may let in, as a share of the run's rows. More keeps longer tails.
PADDING_IMPURITY = 0.01

# Frequent fingerprints (summary.py, fingerprints.py).

# Arbitrary: a column's count of missing values is believed from so many of the noise's standard deviations.
MISSING_SIGNAL_TO_NOISE = 2
# Arbitrary: the most key columns at first, and the most that a pass adds beyond one for each split slot. More part
# more fingerprints at once, and lose more rows to a stray value.
MAX_KEY_COLUMNS = 16
# Arbitrary: the least share of the rows that should have a value in all of the first key columns.
MIN_SHARE_WITH_KEY = 1 / 3
# Arbitrary: unless the study sets a size, a frequent slot has this share of the fullest one's rows.
MIN_SHARE_OF_LARGEST = 0.02
# Arbitrary: more fingerprints allow more clusters, and each is compared with every row.
MAX_CANDIDATES = 1_000
# Arbitrary: a column's commonest primary cluster needs this share of a slot's rows. Else the column matches anything.
WINNER_SHARE = 0.25
# Arbitrary: a runner-up with this share of a slot's rows is another fingerprint. With less it is strays.
RUNNER_UP_SHARE = 0.03
# Arbitrary: a cluster's slot holds so many times the rows that the background would put there...
SLOT_OVER_BACKGROUND = 2
# Arbitrary: ...and so many of that count's standard deviations more. Higher values lose small clusters.
SLOT_SIGNIFICANCE = 4

# Strays (strays.py). "One in n" counts columns, and is rounded down.

# Arbitrary: a fingerprint is far rarer than one with so many times its rows.
FAR_RARER = 10
# Arbitrary: a far rarer one is strays if it differs in at most one in so many. A lower number merges more.
RARE_STRAYS_ONE_IN = 4
# Arbitrary: the same for any that differs only across dips.
DIP_STRAYS_ONE_IN = 10
# Arbitrary: a row may always stray in one in so many, so that a wide table's rows are not all noise.
MIN_TOLERANCE_ONE_IN = 20
# Arbitrary: and never in more than one in so many, beyond which it hardly resembles the fingerprint.
MAX_TOLERANCE_ONE_IN = 4
# Arbitrary: the share of a cluster that the tolerance may fill with background. It trades precision for recall.
MAX_IMPURITY = 2e-4
# Arbitrary: the share of the rows that is assumed to be background, even if none shows.
MIN_BACKGROUND_SHARE = 0.001

# Reproducibility (stand_in.py, reproducibility.py). Each number trades its precision against time.

# Arbitrary: the reruns that are rehearsed.
REHEARSALS = 6
# Arbitrary: those for each condition that the advice tries.
ADVICE_REHEARSALS = 3
# Arbitrary: the columns in which they are, unless the fingerprints differ only in others.
REHEARSED_COLUMNS = 8
# Arbitrary: the points that stand in for the rows, and the fewest for one cluster.
STAND_IN_POINTS = 1_500
FEWEST_STAND_IN_POINTS = 20
# Arbitrary: bins within so many standard deviations of the noise count as empty, or a rehearsal would have it twice.
FAINT_ERRORS = 2

# The result (steps.py).

# Derived: a cluster is hidden below 2 standard deviations of its size's noise, and is safe from 2 more. That noise is
# about twice a slot's, in which this is given.
DOUBTFUL_ERRORS = 8
# Arbitrary: a lone cluster counts as structure if more than one row in so many lies outside it.
STRUCTURE_ONE_ROW_IN = 10
