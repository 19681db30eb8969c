"""The rounds behind each part of a description. `describing` runs them side by side."""
