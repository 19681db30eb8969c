"""The `validate` task: try a frozen model on other rows."""
