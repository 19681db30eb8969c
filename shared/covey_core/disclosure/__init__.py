"""The only way from a raw figure to a published one."""
