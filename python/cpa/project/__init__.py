"""A project's SQLite schema, its migrations, and the undo log."""
