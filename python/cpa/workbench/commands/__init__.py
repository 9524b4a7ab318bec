"""The commands that change a project."""
