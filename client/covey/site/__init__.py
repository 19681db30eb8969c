"""A site: its configuration, ledger, gate and agent."""
