"""The `count` task: how many patients a cohort has, condition by condition, and how complete its columns are."""
