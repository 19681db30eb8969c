"""The steps that describe each column over all rows. `fitting.ranges` puts them together."""
