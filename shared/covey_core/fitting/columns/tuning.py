"""The numbers that steer the description of columns under noise.

"Fitted" means on the columns of benchmarks/studies.py, and as many other columns of the same tables.
"""

# The most that each step takes, as parts of the share that all of them have. Fitted.
DECIMALS_PART = 0.05
LEVELS_PART = 0.03
FIRST_LOOK_PART = 0.15
SEARCH_PART = 0.15  # Per round, for the columns that have not been found.
ZOOM_PART = 0.08  # Per round.
SURVEY_PART = 0.26  # Of what locating leaves.
ENDS_PART = 0.06  # Of what the survey leaves. The deviations get the rest.
# Arbitrary, like the rest of these parts: each trades a surer answer against budget for the clusters.
ONLY_LEVELS_PART = 0.15  # Where no feature is numeric.
DECLARED_PART = 0.12  # For the survey of columns with a declared mean and sd.
FAINT_LOOK_PART = 0.4  # For the first look where rows are few.
LOCATING_PART = 0.9  # For all rounds before the survey together.
LEAST_LEFT = 0.35  # For the survey and the deviations, even if finding sparse columns has used the share up.
FURTHER_LOOKS = 3  # Arbitrary: the rounds between the first and the survey. Each can zoom in 24 times.

# Where rows are many, a step buys only the noise that it needs. Arbitrary: finer shows rarer values, at more cost.
ROWS_PER_LOOK_NOISE = 150
ROWS_PER_FAINT_LOOK_NOISE = 16  # Below this even full columns may not show.
ROWS_PER_DECIMALS_NOISE = 40
ROWS_PER_LEVELS_NOISE = 80
ROWS_PER_SURVEY_NOISE = 800
VALUES_PER_SEARCH_NOISE = 16
VALUES_PER_ZOOM_NOISE = 20
VALUES_PER_DECIMALS_NOISE = 10  # For a column whose step did not show at first.
WANTED_ERROR = 0.008  # Of a deviation within its near bounds, relative. Its tails about double that.
# Arbitrary: shares that no other step would miss. A query gets the first, and one that may show rare values the second.
LEAST_SHARE = 0.0005
CHEAP_SHARE = 0.004

MOST_WEIGHT = 4  # Arbitrary: a value of a sparse column counts more, up to so many times. Its neighbours pay for it.
MOST_SCORE_VALUES = 24  # Arbitrary: a scale with more whole values is not taken for a score.
CROWDED_SHARE = 0.9  # Fitted: with more of its values in two neighbouring bands, a column's spread is unknown.
FINEST_BAND = 2.0**-40  # Derived: relative to its values. A narrower band could not be cut again in float64.
