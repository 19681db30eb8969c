"""The tuned numbers of `plsh`, in the order of its steps. Each says where it comes from.

Derived: it follows from the reason given.
Fitted: it was set by trial while the method was tuned on a benchmark in docs/benchmarks.md. The values that were tried
    are not recorded, so rerun that benchmark after a change. `kmeans_quality` measures the k-means cost under noise,
    and `speed` the time of exact fits; only its first three sets were used.
Arbitrary: any nearby value would do.
"""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class LevelTuning:
    """The numbers of the steps that both privacy levels run, where the levels differ."""

    # Hashings at each width, unless the study sets `runs`.
    # Arbitrary: a second one catches a cluster that the first cut up, but under noise it halves the budget of each.
    runs: int
    # The clipping radius of offsets from a representative, in `Problem.radius`es.
    # Arbitrary: from 2 up nothing is clipped at the exact level. Under noise, a longer radius adds noise.
    weighing_radius: float
    # The same for offsets from a balanced cluster's centre.
    # Derived: at the exact level a row and a centre each lie within one radius of the origin. Under noise, as above.
    balancing_radius: float
    # Balancing rounds that move the centres, and then the most that only steer the penalties.
    # Arbitrary: more come closer to the cap, but each takes time and thins the budget.
    moving_rounds: int
    steering_rounds: int
    # The proportion of the cap that a full cluster is steered to.
    # Arbitrary: lower meets the cap sooner and despite noise, at a higher k-means cost.
    aim: float
    # The nearest other clusters whose boundaries a row is counted toward.
    # Arbitrary: more see more boundaries, and each adds to the sensitivity.
    boundary_ranks: int


EXACT = LevelTuning(
    runs=2, weighing_radius=3, balancing_radius=2, moving_rounds=15, steering_rounds=60, aim=0.995, boundary_ranks=4
)
PRIVATE = LevelTuning(
    runs=1, weighing_radius=1, balancing_radius=1, moving_rounds=6, steering_rounds=6, aim=0.98, boundary_ranks=2
)

# ---- Setting up (problem.py)

# The fewest rows in the sample on which an exact study runs its early rounds. Fitted: on `speed`.
SAMPLE_ROWS = 50_000
# A random projection has max(MIN_PROJECTED_DIMS, PROJECTED_DIMS_PER_BIT × log2 k) dimensions.
# Arbitrary: more keep distances better, and take longer. The logarithm is Johnson and Lindenstrauss's.
MIN_PROJECTED_DIMS = 64
PROJECTED_DIMS_PER_BIT = 12
# Project only if that divides the dimensions by more than this. Arbitrary: projecting takes time too.
MIN_PROJECTION_GAIN = 2
# An exact histogram of distances runs between these multiples of `Problem.radius`.
# Derived: float32 has 24 bits, and the longest distance is 2 radii, which leaves an octave to spare.
SHORTEST_DISTANCE = 2.0**-24
LONGEST_DISTANCE = 4
# A mean squared distance, over the same taken at the upper edges of a histogram's bins.
# Derived: the squared edges run 1, 1.5, 2, so the bins' middles lie at 0.83 and 0.88 of their upper edges.
MIDDLE_OF_BIN = 0.85
# A round that can be cut to size takes the size limit over this. Arbitrary: smaller rounds need less memory.
ROUND_HEADROOM = 4

# ---- The stand-in (search.py)

# Its points. Fitted: on `studies`. With fewer, their own chance pattern picks among nearly equal optima.
STAND_IN_ROWS = 4_000
# A study gets one only with at most so many coordinates, clusters, and values of k.
# Arbitrary: they bound the coordinator's time to seconds. The correlations grow with the square of the first.
MAX_STAND_IN_DIMS = 128
MAX_STAND_IN_CLUSTERS = 30
MAX_MODELS = 12
# The most that the correlations cost, of the budget that is left. Fitted: on `studies`.
COVARIANCE_BUDGET_SHARE = 0.2
COVARIANCE_BUDGET_SHARE_BESIDE_CELLS = 0.03  # Fitted: on `kmeans_quality`.
# A search has STARTS_WORK / (k × dimensions) starts, within these bounds.
# Arbitrary: the best optimum of a real study has drawn as few as one start in twenty, and each takes time.
STARTS_WORK = 2_400
FEWEST_STARTS = 4
MOST_STARTS = 24
# Of a private study's optima in a continuum, those come last in which a cluster's mean would have a lower
# signal-to-noise ratio, were all that is left spent on it. Fitted: on `studies`.
LEAST_SIGNAL_TO_NOISE = 5
# With a lower signal-to-noise ratio in the clusters' means, cells would be noise. Fitted: on `kmeans_quality`.
LEAST_SIGNAL_FOR_CELLS = 12
# Rows are no continuum if the correlations leave room for clusters to explain more than this share of the variance.
# Fitted: on `kmeans_quality` and `studies`.
MOST_EXPLAINED_IN_CONTINUUM = 0.6
# Nor are they if the stand-in's clusters explain this proportion more of the rows than of the stand-in, by so many
# standard errors. Arbitrary: lower looks for groups more often, with budget that a continuum would put to better use.
PROBE_EXCESS = 0.15
PROBE_ERRORS = 1.5
# The budget share of that test, of what is left, and its clipping radius in root mean square distances from the mean.
# Arbitrary: they trade its certainty against the centres' accuracy.
PROBE_BUDGET_SHARE = 0.03
PROBE_RADIUS = 1

# ---- The ladder of widths (ladder.py)

# One rung's width over the next one's. Derived: the paper's radii are r0 × 2^(i/2).
RUNG_RATIO = math.sqrt(2)

# Exact. The first rung's width, in radii. Derived: no two rows are further apart.
EXACT_TOP_WIDTH = 2
# Arbitrary: more rungs at once save rounds, and waste the work on those past the last one needed.
RUNGS_PER_ROUND = 4
# Ends the ladder when there are too few distinct rows. Arbitrary: by then the width is below float32's precision.
MAX_EXACT_RUNGS = 64
# The ladder ends at max(BUCKETS_PER_CLUSTER × k, MIN_BUCKETS) filled buckets, or at ROWS_PER_BUCKET rows in each.
# Arbitrary: more buckets miss fewer clusters, and take longer. The paper, too, has O(k) for each radius.
BUCKETS_PER_CLUSTER = 4
MIN_BUCKETS = 800
ROWS_PER_BUCKET = 2
# On a sample it ends by max(SAMPLED_BUCKETS_PER_CLUSTER × k, MANY_BUCKETS).
# Arbitrary: all rows will fill more buckets, and each two that share a slot make a false representative.
SAMPLED_BUCKETS_PER_CLUSTER = 2
MANY_BUCKETS = 2_000
# Slots for each bucket that is wanted, on the ladder, after a sample, and at a `width` that the study sets.
# Arbitrary: more make two buckets share a slot less often, and make answers longer. Nothing limits the last case.
SLOTS_PER_BUCKET = 10
SLOTS_PER_BUCKET_AFTER_SAMPLE = 20
SLOTS_PER_BUCKET_AT_SET_WIDTH = 1024
# A rung is used if it has this many times the buckets of the last one used. Arbitrary: lower gives a larger cover.
MIN_BUCKET_GROWTH = 1.5
# A rung is repeated if it has this many buckets per cluster. Arbitrary: finer rungs see what coarser ones do.
REPEATED_BUCKETS_PER_CLUSTER = 0.5
# The finest rungs of a sample's ladder, which are hashed again on all rows. Fitted: on `speed`.
RUNGS_AFTER_SAMPLE = 2

# Private. The first rung's width, in root mean square distances from the mean, and the rungs that may be tried.
# Arbitrary: a longer or finer ladder finds a better width, and each rung costs budget.
PRIVATE_TOP_WIDTH = 4
PRIVATE_RUNGS = range(0, 12, 2)
# The ladder ends at a rung that is less useful than this proportion of the best. Fitted: on `kmeans_quality`.
USEFULNESS_DROP = 0.8
# The fullest buckets, per cluster, that count toward usefulness. Arbitrary: more favour finer rungs.
USEFUL_BUCKETS_PER_CLUSTER = 8
# Slots per cluster, and their bounds. Each slot is one more noisy count. Fitted: on `kmeans_quality`.
PRIVATE_SLOTS_PER_CLUSTER = 32
MIN_PRIVATE_SLOTS = 256
MAX_PRIVATE_SLOTS = 8192
# The budget share of the buckets' means, of what is left, and the most for a rung. Fitted: on `kmeans_quality`.
BUCKET_MEANS_BUDGET_SHARE = 0.12
MAX_RUNG_BUDGET_SHARE = 0.012
# A bucket is used if its radius over the error of its mean is this much. Arbitrary: lower gives more, noisier means.
BUCKET_SIGNAL_TO_NOISE = 1.5
# The rows in the smallest such bucket, over the noise in its count. Fitted: on `kmeans_quality`.
BUCKET_ROWS_PER_NOISE = 4
# The empty slots per hashing that noise may pass off as filled. Arbitrary: a false bucket weighs little.
FALSE_BUCKETS = 0.5

# ---- From the cover to cells (cells.py)

# Exact. The cover is thinned to so many cells per cluster, within the bounds below. Fitted: on `speed`.
CELLS_PER_CLUSTER = 7
# The lower bound is min(MIN_CELLS, AMPLE_CELLS_PER_CLUSTER × k), or less where a sample shows that rows are many.
# The upper one is max(MAX_CELLS, MIN_CELLS_PER_CLUSTER × k). Fitted: on `speed`.
MIN_CELLS = 800
AMPLE_CELLS_PER_CLUSTER = 80
MIN_CELLS_OF_MANY_ROWS = 200
MAX_CELLS = 2_000
MIN_CELLS_PER_CLUSTER = 2

# Private. The cover is merged to so many cells per cluster. Fitted: on `kmeans_quality`.
PRIVATE_CELLS_PER_CLUSTER = 3
# The budget share, of what is left, that takes projected cells to the full space. Fitted: on `kmeans_quality`.
UNPROJECTING_BUDGET_SHARE = 0.15

# `bicriteria`. A centre has about this many times `min_count` rows. Arbitrary: with fewer, more would be hidden.
COVER_ROWS_PER_MIN_COUNT = 4
# The budget share, of what is left, of its centres. Arbitrary: the rest measures their sizes and boundaries.
COVER_BUDGET_SHARE = 0.8

# ---- Choosing k (choosing_k.py)

# Groups stand apart at a k whose last cluster improves the fit this many times as much as one more would.
# Arbitrary: real continua have stayed under 2, and separate groups give 5 or more.
ELBOW = 3
LEAST_UNEXPLAINED = 1e-5  # Derived: sums in float32 cannot tell a smaller share from none.
# The proportion of refining's budget that the models of the other k share. Arbitrary: it comes off the chosen one.
OTHER_MODELS_SHARE = 0.35
# The proportion of each one's budget that counts its sizes. Arbitrary: with less, real clusters vanish in the noise.
OTHER_SIZES_SHARE = 0.25

# ---- Several starts at the exact level (race.py)

# A start takes part if it trails the stand-in's best by less than this proportion of the share that is explained, or
# of the rest if that is less. Arbitrary: it is above the stand-in's own error on real studies.
CONTENDER_GAP = 0.08
MAX_CONTENDERS = 8  # Arbitrary: each takes as long as one more study's rounds.
SAME_OPTIMUM = 0.8  # The Jaccard overlap from which two starts count as one. Arbitrary: higher repeats more work.
# The lead, as a proportion of what is at stake, over a start that turns out to be no optimum on the rows.
# Arbitrary: it is about twice the lead at which resampling stops changing the winner, with a few thousand rows.
LEAD_OVER_NO_OPTIMUM = 0.03
# A move, over the way to the mean. Fitted: on `studies`.
RACE_STRIDE = 1.7
# A start has settled once a round would explain less than this proportion more. Fitted: on `studies`.
RACE_SETTLED = 1e-5
MAX_RACE_ROUNDS = 30  # Arbitrary: it bounds the time of one that creeps on.

# ---- Exact Lloyd rounds (lloyd.py)

# Unless the study sets `lloyd_rounds`. Arbitrary: it bounds the time of a run that does not settle.
MAX_EXACT_ROUNDS = 100
# Stop once a round lowers the cost by less than this proportion. Arbitrary: lower takes more rounds for less cost.
SETTLED = 5e-5
# The same where rows are so many that each round is dear, and for the rounds on their sample. Fitted: on `speed`.
SETTLED_WITH_MANY_ROWS = 5e-4
SETTLED_ON_SAMPLE = SETTLED_WITH_MANY_ROWS / 2
# A sample's rows per centre, and the fewest that may move one. Fitted: on `speed`.
SAMPLED_ROWS_PER_CENTER = 800
MIN_SAMPLED_ROWS = 8
# A move on a sample, over the way to the mean. Overshooting about halves the rounds. Fitted: on `speed`.
SAMPLE_STRIDE = 1.7
# A cluster's next clipping radius, over the distance from its new centre that none of its rows exceeds.
# Arbitrary: more leaves room for rows that join it, and less keeps more digits of the mean.
RADIUS_PADDING = 2
# Rounds that may split clusters to replace lost ones. Arbitrary: it ends the search when k are not to be had.
MAX_RESEEDS = 20
# The quantile of its rows' distances that is a cluster's width. Arbitrary: higher lets outliers choose the split.
WIDTH_QUANTILE = 0.9
# A cluster whose width lies in this many first bins is one point. Arbitrary: they hold float32's rounding errors.
ROUNDING_BINS = 3
# A cluster's width over the nudge that parts its halves. Arbitrary: any small nudge cuts along the same plane.
WIDTH_PER_NUDGE = 100

# ---- Private Lloyd rounds (private_lloyd.py)

# The budget share of exploring, of what the cover leaves. Fitted: on `kmeans_quality`.
EXPLORING_BUDGET_SHARE = 0.45
# The budget share of polishing or balancing, of what is left then. The rest measures the clusters' sizes and
# boundaries. Arbitrary: it trades the centres' accuracy against theirs.
REFINING_BUDGET_SHARE = 0.88
# Explore as many cells as would have this signal-to-noise ratio, up to a limit. Fitted: on `kmeans_quality`.
CELL_SIGNAL_TO_NOISE = 6
MAX_CELLS_PER_CLUSTER = 6
# Exploring rounds after the last doubling. Fitted: on `kmeans_quality`.
SETTLING_ROUNDS = 2
# The last round's budget share over the first's: per cell when exploring. Fitted: on `kmeans_quality`.
EXPLORING_RISE = 2
POLISHING_RISE = 3
# Polishing takes POLISHING_ROUNDS_PER_BIT × log2(1 + signal-to-noise) − 1 rounds. Fitted: on `kmeans_quality`.
POLISHING_ROUNDS_PER_BIT = 2.2
MIN_POLISHING_ROUNDS = 2
MAX_POLISHING_ROUNDS = 14
# A polishing move, over the way to the mean. Overshooting speeds Lloyd's algorithm up, and amplifies the noise.
# Fitted: on `kmeans_quality` and `studies`.
PRIVATE_STRIDE = 1.5
LONGEST_STRIDE = 1.8  # Derived: a move of twice the way ends as far from the mean as it began.
# The proportion of the polishing rounds that is averaged. Fitted: on `kmeans_quality` and `studies`.
AVERAGED_SHARE = 0.6
# A mean has moved if it differs from the last by so many standard errors more than noise explains.
# Arbitrary: lower follows a slow move better, and averages less.
MOVE_ERRORS = 1
# A sum is divided by no less than so many times its count's noise. Arbitrary: higher holds small groups back more.
LEAST_COUNT_PER_NOISE = 1
# A mean's bias in a typical coordinate, over the length that clipping takes from a row, per root dimension.
# Fitted: on `study_intervals`, where it keeps the margins of skewed columns true.
CLIPPING_BIAS = 0.5
# A column's tail is long if it reaches so many deviations further from the median than the other one does. Each
# further deviation adds its width to a centre's margin, up to so many times. Fitted: on lognormal columns.
LONG_TAIL = 2.2
MOST_WIDENING = 3
# A centre is drawn toward the mean as if it lay about one deviation from it, unless it lies so many errors further out.
# Arbitrary: fewer let more noise through in sparse columns, and more hold back a small, far cluster.
CLEARLY_OUT_ERRORS = 3
# The shortest clipping radius, over the gap to the next centre, when exploring and in the first half of polishing.
# It lets a lone centre travel. Fitted: on `kmeans_quality`.
# The second makes no difference on those sets, but lowers the cost on well-separated clusters of uneven sizes.
EXPLORING_GAP_SHARE = 0.4
POLISHING_GAP_SHARE = 0.3
# A centre is dropped if its count is under both the count's noise and the mean count, each over its divisor.
# Losing a real cluster costs more than keeping an empty one. Fitted: on `kmeans_quality`.
EMPTY_NOISE_DIVISOR = 2
EMPTY_MEAN_DIVISOR = 8
# A split divides a cell's gain by this, so cells within this factor of the best are split together.
# Arbitrary: higher spreads the splits over more cells.
SPLIT_GAIN_DIVISOR = 3
# The typical distance over the nudge that parts a cell's halves. Arbitrary: any small nudge cuts along the same plane.
DISTANCE_PER_NUDGE = 20

# ---- Clipping radii under noise (clipping.py)

# The first guess at rows' distances from their centres is a bell of this precision over these octaves from the typical.
# Arbitrary: the first clear histogram replaces it.
GUESSED_OCTAVES = tuple(quarter / 4 for quarter in range(-8, 5))
GUESS_PRECISION = 4
# That histogram runs from the typical distance over the first number, to it times the second.
# Arbitrary: a wider one misses fewer rows, and has more noisy bins.
HISTOGRAM_BELOW = 6
HISTOGRAM_ABOVE = 5
# It is bought with this many rows per noise, for at most this proportion of a round. Fitted: on `kmeans_quality`.
HISTOGRAM_ROWS_PER_NOISE = 300
MAX_HISTOGRAM_SHARE = 0.06
# A bin counts if it is so many times the noise, and a histogram if such bins hold this proportion of the rows.
# Arbitrary: lower lets noise in far bins stretch the radii, and higher keeps an old histogram for longer.
CLEAR_BIN = 2.5
CLEAR_ROWS_SHARE = 0.5
# The weight of clipping's squared bias, beside the noise's variance. Fitted: on `kmeans_quality`.
BIAS_WEIGHT = 1.5
# A centre's error that does not matter, over the typical distance. Fitted: on `kmeans_quality`.
NEGLIGIBLE_ERROR = 0.07

# ---- Balanced clusters (balance.py, transport.py)

# Starts on the cells, and Lloyd steps from each. Arbitrary: more find a lower cost, and take the coordinator longer.
BALANCING_STARTS = 6
BALANCING_STEPS = 15
# A start is charged for loads beyond this many caps. Arbitrary: the rounds on the rows mend a small excess.
TOLERATED_LOAD = 1.02
# The means of clusters beyond this many caps would lead the centres astray. Arbitrary: lower moves them less often.
FAR_OFF_LOAD = 1.2
# The proportion of balancing's budget that buys counts. Arbitrary: it trades balance against the centres' accuracy.
COUNTING_SHARE = 0.3
# The proportion of the excess that a round corrects: at first, times the decay after each miss, and at least.
# Arbitrary: higher is quicker, and overshoots more.
FIRST_GAIN = 0.8
GAIN_DECAY = 0.7
MIN_GAIN = 0.1
# Sinkhorn's steps, and the mean squared distance over the first one's heat. Arbitrary: slower cooling is surer.
COOLING_STEPS = 50
DISTANCE_PER_HEAT = 4
# Each of them overshoots by this, and takes a load to be at least so many caps, which bounds a penalty's fall.
# Arbitrary: longer steps are quicker, and less steady.
COOLING_STRIDE = 1.5
MIN_LOAD = 0.05
# Newton's steps, their ridge, and the most blurs by which one may shift a boundary.
# Arbitrary: the ridge and the limit make the steps shorter and steadier.
NEWTON_STEPS = 8
NEWTON_RIDGE = 1e-3
MAX_NEWTON_SHIFT = 2

# ---- Reproducibility (rehearsal.py)

# Reruns, and random starts in each. Arbitrary: more give a steadier figure, and take the coordinator longer.
RERUNS = 8
RERUN_STARTS = 3
# An exact study of fewer people gets more starts, and no head start. Fitted: on parts of `studies` with 100 to 3,000
# rows. Otherwise the figure is 0.12 too high up to 1,000 rows.
RUGGED_PEOPLE = 1_200
RUGGED_RERUN_STARTS = 12
# How far a rerun's cells lie from this study's, in standard deviations of a cell's rows. Fitted: on `study_reruns`, and
# on round groups with too large a k. Less overrates a cut through such a group, and more underrates a continuum.
CELL_SHIFT = 0.4
# The noise in a centre, over that of one round with all of refining's budget and no clipping.
# Derived: about two thirds of that budget is averaged, and a tenth buys counts.
CENTER_NOISE_FACTOR = 1.25
# Advice tries up to so many fewer clusters. Arbitrary: each try takes as long again.
ADVISED_FEWER_CLUSTERS = 2
# What is advised must clear the bar by so much. Fitted: on `study_reruns`. It is about the estimate's own error.
ADVICE_CAUTION = 0.07
# The noise in a correlation at which the stand-in shows a study's structure. Fitted: on `studies`.
CLEAR_CORRELATION_NOISE = 0.04

# ---- Measuring the clusters (measuring.py)

# Arbitrary: more clusters than this are a quantisation, which has no use for separations.
MAX_JUDGED_CLUSTERS = 100
# The budget share of the sizes, of what is left, if separations follow. Arbitrary: it trades one against the other.
SIZES_BUDGET_SHARE = 0.5
# The proportion of that which is kept for counting again, in case a cluster is too small to publish.
# Arbitrary: it is needed only where `min_count` is well above the noise.
RECOUNT_BUDGET_SHARE = 0.1
SURE_ROWS_PER_NOISE = 3.5  # Derived: noise alone gives so large a count to one empty cluster in 4,000.
# Arbitrary: two are usual. One finds the small clusters and the order, and one confirms them.
MAX_RECOUNTS = 10
# The standard errors by which a size must exceed the cap to be noted. Arbitrary: fewer give more false alarms.
OVERFULL_ERRORS = 2
