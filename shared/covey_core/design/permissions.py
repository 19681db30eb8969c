"""The kinds of thing that a study may ask a site. Each grouping and statistic needs one, and the gate checks it."""

from typing import Literal

Permission = Literal["counts", "values", "cohort_flow", "site_shares", "sampled_rows"]

PERMISSION_WORDS: dict[Permission, str] = {
    "counts": "counts of rows",
    "values": "sums that depend on the columns' values",
    "cohort_flow": "counts of rows outside the cohort",
    "site_shares": "figures of single sites",
    "sampled_rows": "sampled rows",
}
