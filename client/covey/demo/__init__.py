"""A whole federation on one machine, and synthetic patients for it."""
