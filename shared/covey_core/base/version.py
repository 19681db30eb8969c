"""This release's number. The package's metadata is built from it."""

VERSION = "0.3.0"
