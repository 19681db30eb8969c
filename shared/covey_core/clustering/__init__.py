"""The clustering methods, a folder each."""
