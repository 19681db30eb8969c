"""What sites and the coordinator share: studies, queries, methods, privacy and models. No network, no database."""
