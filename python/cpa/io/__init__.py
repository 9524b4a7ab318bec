"""Readers and writers of concordances and lexicons."""
