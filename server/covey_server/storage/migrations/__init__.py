"""Alembic migrations, which the store applies whenever it opens."""
