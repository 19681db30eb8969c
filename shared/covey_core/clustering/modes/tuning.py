"""Every tuned number of `modes`, in the order of its steps. docs/modes.md shows where each enters.

Each is marked with its origin. A fitted number was set by trial on the `shapes` benchmark (docs/benchmarks.md). The
fitted numbers depend on each other, so rerun that benchmark after changing one.
The numbers that `plsh` shares stand at the top of boundaries.py, valleys.py, lattice.py and stability.py in fitting/.
"""

from dataclasses import dataclass

# ---- The numbers that differ between the privacy levels


@dataclass(frozen=True)
class LevelTuning:
    """The numbers that depend on whether totals have noise."""

    # New cells per present cell and round. Arbitrary: slower growth places cells better, but takes more rounds.
    cell_growth: float
    # The most entries in one round's sums. Arbitrary: it bounds the answer's length and the time to draw its noise.
    max_cell_entries: int
    # A row's offset from its centre is clipped to so many radii. Arbitrary: noise grows with it, and bias shrinks.
    clip_radii: int
    # The histogram of distances starts at the smallest radius over this. Arbitrary: how far a radius can shrink in
    # one round, against the number of bins.
    radius_shrinkage: int
    # A lattice is narrowed until its step is about so many of the cells' radii. The common radius under noise is about
    # twice the cells' own. Fitted: on the lattices of `shapes`; more splits scores, and less breaks groups.
    radii_per_step: float

    # The most rounds of joining. Arbitrary: more let parts grow more slowly, and take longer.
    max_joining_rounds: int
    # The evidence for a valley that keeps two parts apart. Noise hides valleys, so under noise less will do.
    # Fitted: on `shapes`.
    evidence_apart: float
    # The evidence that some boundary needs, or all rows of a pile are one cluster. Fitted: on `shapes`.
    evidence_of_structure: float
    # By how many standard errors two parts must touch. Fitted: on `shapes`.
    contact_errors: float
    # The weight, as evidence, of a contact that is small beside the smaller part. Fitted: on `shapes`.
    part_scarcity_weight: float

    # Cuts are sought among 2^depth bins per column. Arbitrary: finer bins fit narrower valleys, and add noise.
    cut_depth: int
    # The share of a cluster's rows that a cut may misplace. Arbitrary: plainer rules against truer ones.
    cut_tolerance: float
    # No cuts are sought if that takes more entries. Arbitrary: as for `max_cell_entries`.
    max_cut_entries: int


EXACT = LevelTuning(
    cell_growth=0.6,
    max_cell_entries=1 << 18,
    clip_radii=4,
    radius_shrinkage=64,
    radii_per_step=1.3,
    max_joining_rounds=16,
    evidence_apart=0.4,
    evidence_of_structure=0.6,
    contact_errors=0,
    part_scarcity_weight=0,
    cut_depth=7,
    cut_tolerance=0.005,
    max_cut_entries=1 << 22,
)
PRIVATE = LevelTuning(
    cell_growth=1.0,
    max_cell_entries=6_000,
    clip_radii=1,
    radius_shrinkage=4,
    radii_per_step=1,
    max_joining_rounds=14,
    evidence_apart=-0.8,
    evidence_of_structure=1.2,
    contact_errors=1.4,
    part_scarcity_weight=1,
    cut_depth=5,
    cut_tolerance=0.02,
    max_cut_entries=8_000,
)

# ---- The rows that are searched

# A larger study is searched on a sample of at least this many rows. Arbitrary: time against the smallest cluster.
SAMPLE_ROWS = 200_000

# ---- Spikes and piles

# The most piles, and the most spikes in a column. Arbitrary: more are better traced by cells.
MAX_PILES = 24
# The share of the rows that must lie on spikes, and on piles. Arbitrary: the others join the nearest pile.
PILED_SHARE = 0.97
# The standard deviations of the noise that a count needs. Derived: a few hundred counts are tested, and noise takes
# each so far with chance 3 in 100,000, so about one study in a hundred has a false one.
PILE_SIGNIFICANCE = 4
# Between two spikes lie at least so many empty bins, and so many more per bin of the wider one after its first.
# Arbitrary: less takes narrow humps for single values.
SPIKE_EMPTY_BINS = 2
SPIKE_EMPTY_BINS_PER_WIDTH = 8
# So many equal distances between spikes, if they are half of all, make a column a score or a rounded measurement.
# Arbitrary: two are often equal by design, as with doses of 0, 5 and 10.
EVEN_DISTANCES = 3
# More piles than this, if they fill half of their columns' combinations, are a lattice. Arbitrary: a few piles fill
# half of a small grid anyway.
MAX_PILES_ON_GRID = 6
# Piles count only if they stand out from the other columns. Their columns need this share of the whole variance,
# which is one standardised column in twelve. Arbitrary: less lets one minor column decide the clusters.
LEAST_PILE_VARIANCE = 0.08
# The closest two piles need this distance, over the other columns' root mean square spread. Arbitrary: likewise.
LEAST_PILE_DISTANCE = 0.5
# The piles' columns are magnified until that ratio is this. Arbitrary: enough that no cell takes another pile's rows.
MAGNIFIED_PILE_DISTANCE = 8
# The most rounds that list the piles, and the most budget for each. Arbitrary: the later steps get what is left.
MAX_PILE_ROUNDS = 5
MAX_PILE_BUDGET_SHARE = 0.02
# The study's rows per standard deviation of a count's noise. Derived: so that a pile with 1% of the rows is seen.
PILE_ROWS_PER_NOISE = 100 * PILE_SIGNIFICANCE

# ---- Cells

# The cells' share of the budget that is left. Fitted: on `shapes`.
CELLS_BUDGET_SHARE = 0.36
# Cells per square root of the number of rows. Fitted: on `shapes`.
CELLS_PER_ROOT = 1.5
# The most cells, unless k needs more. Arbitrary: finer shapes against the time of every later round.
USUAL_MAX_CELLS = 256
# The most cells per pile, if rows vary in at most one coordinate besides the piles' own. Arbitrary: more cells would be
# too thin to show a valley.
CELLS_ON_A_LINE = 32
# On a line, one boundary that noise closes makes a cluster, since no way leads round it. So a cell there has so many
# rows per standard deviation of the noise. Fitted: on the blobs of `shapes`, and on groups in one column.
LINE_CELL_ROWS_PER_NOISE = 18
# That leaves at least so many cells. Arbitrary: fewer would miss some of a handful of groups.
FEWEST_CELLS_ON_A_LINE = 10
# The most that a lattice's coordinate is divided by. Derived: it brings a flag's step of 2 standard deviations down
# to the radius of the cells on a line.
MAX_NARROWING = 64
# A cell's width over its radius. Derived: √6 for a square.
RADII_PER_CELL = 2.5
# Given k, the cells per cluster. Arbitrary: with fewer, a small cluster may get none of its own.
CELLS_PER_CLUSTER = 3
# The fewest rows in a cell, whatever `min_count` is. Arbitrary: a smaller cell's centre is mostly chance.
FEWEST_CELL_ROWS = 6
# The noise is planned for as if the cells' budget were spent in so many equal rounds. Arbitrary: it is about their
# number, and it only scales the bounds on a cell's rows.
PLANNED_CELL_ROUNDS = 8
# Under noise a mean cell has at least CELL_ROWS_PER_NOISE × noise × n_dims^CELL_DIMS_POWER rows. Fitted: on `shapes`;
# a power of 0.5 would keep a centre's error at a fixed share of its radius.
CELL_ROWS_PER_NOISE = 6
CELL_DIMS_POWER = 0.42
# A cell's size, or a bin of its distances, counts from so many standard deviations of the noise. Arbitrary: empty
# cells kept against small ones lost.
CELL_SIGNIFICANCE = 2
# The last rounds, in which no cell is split. Fitted: on `shapes`.
SETTLING_ROUNDS = 2
# The first round's noise is the last one's over this. Arbitrary: early cells are large, and bear more noise.
FIRST_ROUND_PRECISION = 0.3
# A split cell's two centres start its radius over this from the old one. Arbitrary: any small step gives one plane.
RADIUS_PER_NUDGE = 20
# The histogram of distances ends at so many times the largest radius. Arbitrary: how far a radius can grow in a round.
RADIUS_GROWTH = 4
# That histogram aims at this many rows of the study per standard deviation of its noise, for at most one in so many
# of the round's budget. Arbitrary: the sums get the rest.
RADIUS_ROWS_PER_NOISE = 100
ROUND_PER_RADIUS_BUDGET = 5
# Under noise, the share of the rows that lie within the cells' common radius. Arbitrary: as for `clip_radii`.
RADIUS_QUANTILE = 0.75

# ---- Ties, and which boundaries are open

# Each row is counted toward so many nearest other parts. Arbitrary: more complete the histograms, and the noise grows
# with the root.
RANKS = 4
# Added to every contact, so that chance does not rank the boundaries that are nearly empty. Fitted: on `shapes`.
PRIOR_CONTACT = 10
# Under noise that addition grows, in quadrature, by so many standard deviations of a bin's noise. Fitted: on `shapes`.
PRIOR_CONTACT_PER_NOISE = 1.8
# A tie is divided by the smaller part's size to this power, and by the larger one's to the rest of 1.
# Fitted: on `shapes`.
SMALLER_PART_POWER = 0.65
# A gap that is wider than the cells' spacing is evidence of a valley too, with this weight on its logarithm.
# Arbitrary: more splits sparse clusters, and less joins across valleys that the histogram misses.
STRETCH_WEIGHT = 3
# So is a boundary with far fewer rows than a cell, with this weight on a logarithm of at most MAX_SCARCITY.
# Arbitrary: more breaks thin shapes into pieces, and less joins clusters that barely meet.
CELL_SCARCITY_WEIGHT = 2.5
MAX_SCARCITY = 1.5
# Two parts touch only if their contact is this share of the lower peak. Arbitrary: less joins across deep valleys that
# have too few rows to give evidence.
LEAST_CONTACT = 0.3
# From a gap of so many spacings, a histogram with an empty side shows nothing. Arbitrary: in many dimensions, close
# cells can have an empty side too, and must still be joined.
FAR_SPACINGS = 3
# A boundary is plainly flat below this evidence and this stretch, and above this contact as a share of the lower peak.
# Fitted: on the moons, circles and idle columns among the generated sets of `shapes`.
FLAT_EVIDENCE = -0.5
FLAT_STRETCH = 1.5
FLAT_CONTACT = 0.6
# A flat boundary may have this stretch, and needs no fair contact, if its valley is that full too and its contact is
# so many standard errors above that share. Fitted: on the lattices of `shapes`, whose cells are uneven.
SURELY_FLAT_STRETCH = 3
SURELY_FLAT_ERRORS = 2

# ---- Joining

# The joining's share of the budget that the cells leave. The rest is for cuts, sizes and centres. Fitted: on `shapes`.
JOINING_BUDGET_SHARE = 0.85
# Under noise there are ROUNDS_PER_ROOT × √(a cell's rows / the noise that the joining's whole budget buys) rounds,
# and at least FEWEST_NOISY_ROUNDS. Fitted: on `shapes`.
ROUNDS_PER_ROOT = 0.9
FEWEST_NOISY_ROUNDS = 6
# Under noise, the budget for a last look at the finished boundaries, in rounds. Arbitrary: steadier stabilities
# against better joins.
CONFIRMING_ROUNDS = 0.7
# In one round, about so many parts may always become one. Arbitrary: it is the least that lets equal parts join.
LEAST_GROWTH = 2
# Without noise, that limit rises by 1 after every so many rounds. Arbitrary: fresher histograms against more rounds.
ROUNDS_PER_GROWTH = 6
# Under noise, the limit is this multiple of the steady growth that would leave one part after the last round.
# Fitted: on `shapes`.
GROWTH_HEADROOM = 1.2
# A pair waits while either part has a tie that is more than this many times as strong. Arbitrary: a stricter order
# against more rounds.
STRONGER_TIE = 2
# Given k, a closed boundary keeps (how full its valley is + CLOSED_FULLNESS) × CLOSED_TIE of its tie. Arbitrary: open
# boundaries should mostly go first, and empty ones must still have an order.
CLOSED_FULLNESS = 0.1
CLOSED_TIE = 0.5

# ---- Cuts

# The share of a cluster's rows that may lack a cut's column. Arbitrary: the rule's words do not describe those rows.
MAX_CUT_MISSING = 0.2
# Cuts get this multiple of the budget at which the noise equals the tolerance, within these bounds. There are none if
# that budget itself is above the upper bound. Arbitrary: the clusters' sizes and centres get what is left.
CUT_BUDGET_FACTOR = 4
LEAST_CUT_BUDGET_SHARE = 0.01
MAX_CUT_BUDGET_SHARE = 0.08
# The upper bound is also at most this share of what the joining has left. Arbitrary: likewise.
MAX_CUT_SHARE_OF_REST = 0.6
# A row crowds a cut by this to the power of its distance in bins. Arbitrary: it only chooses among cuts that all fit.
CROWDING_DECAY = 0.7

# ---- Reproducibility. The fitted numbers were set together, by least squares against measured reruns of the kind in
# benchmarks/reruns.py.

# So many standard deviations of its noise are taken off a contact. Fitted: on reruns.
SURE_CONTACT_ERRORS = 0.6
# A contact of this share of a cell's rows halves the chance that a rerun joins two parts. Fitted: on reruns.
TOUCHING_CONTACT = 0.3
# Given k, the odds that a rerun crosses a kept boundary whose tie is the weakest joined one's. Fitted: on reruns.
SWAP_ODDS = 0.25
# A boundary with no valley is crossed in at least this share of them, since its tie is weak only by chance.
# Fitted: on reruns.
VALLEYLESS_SWAPS = 0.35
# A join is undone in half of the reruns if its evidence is this far below the bar, since a scarce contact adds to it.
# The chance follows a logistic curve of this spread. Fitted: on reruns.
SPLITTING_LEAD = 0.6
SPLITTING_SPREAD = 0.4
# An undone join takes away half of a cluster, times this power of its smaller part's share of that half.
# Fitted: on reruns.
SPLITTING_POWER = 1.75
# The width, in gaps, of the strip along a boundary whose rows change sides. Where k keeps a boundary without a valley,
# the strip is up to twice as wide. Fitted: on reruns.
WANDER = 0.3
# Beyond this evidence, its error grows with it. Arbitrary: it matters only where k leaves out a clear valley.
STRONG_EVIDENCE = 3
# The evidence of a boundary without a valley, up to which more rows would not add to it. Arbitrary: less promises more.
CHANCE_EVIDENCE = -2
