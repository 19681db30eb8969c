"""The largest study that Covey takes on, and the largest documents that it reads."""

MAX_FEATURES = 4_000
MAX_DIMENSIONS = 10_000  # Coordinates of a point, with one for each level.
MAX_LEVELS = 250  # per feature
MAX_CLUSTERS = 5_000
MAX_CENTER_VALUES = {"private": 250_000, "exact": 2_500_000}  # k × columns
MAX_COMPARED = 100  # Values of k in a range.
MAX_BALANCED = 100  # Clusters to balance.
MAX_MODES = 300
MAX_SITES = 1_000
MAX_ROWS = 2**31  # per site
MAX_MAGNITUDE = 1e18
MAX_DESCRIBED = 200  # Columns in [describe], and conditions in [cohort].

# Documents. Each limit leaves room for the largest study or model that the limits above allow.
MAX_NESTING = 32  # Lists and tables inside each other. A validation's model has about half as many.
MAX_TOML_BYTES = 4 << 20
MAX_TOML_ITEMS = 250_000  # Keys, parts of dotted keys and entries of lists: about a second of parsing.
MAX_KEY_PARTS = 8  # Of a dotted TOML key. The parser's time grows with their square.
MAX_JSON_BYTES = 256 << 20
MAX_JSON_VALUES = 20_000_000
MAX_JSON_CONTAINERS = 2_000_000  # Lists and objects, each of which takes ten times the memory of a number.
