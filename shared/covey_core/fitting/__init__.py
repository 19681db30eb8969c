"""Rounds, the budget, and the steps that several methods or tasks share. Nothing here does I/O."""
