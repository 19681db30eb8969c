"""The coordinator: a REST service that adds up sites' answers and serves the models."""
