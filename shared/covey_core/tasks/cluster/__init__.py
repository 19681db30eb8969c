"""The `cluster` task: run a clustering method, and describe the clusters that it finds."""
