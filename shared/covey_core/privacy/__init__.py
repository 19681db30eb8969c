"""Accounting, noise, masks and publication."""
