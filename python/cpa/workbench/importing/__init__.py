"""Copies the user's files into a project, and merges later versions of them."""
