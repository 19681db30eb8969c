"""The largest study that Covey takes on."""

MAX_FEATURES = 4_000
MAX_DIMENSIONS = 10_000
MAX_LEVELS = 250
MAX_CLUSTERS = 5_000
MAX_CENTER_VALUES = {"private": 250_000, "exact": 2_500_000}  # k × columns
MAX_COMPARED = MAX_BALANCED = 100  # Values of k in a range, and clusters to balance.
MAX_MODES = 300
MAX_SITES = 1_000
MAX_ROWS = 2**31  # per site
MAX_MAGNITUDE = 1e18
MAX_DESCRIBED = 200  # Columns in [describe], and conditions in [cohort].
