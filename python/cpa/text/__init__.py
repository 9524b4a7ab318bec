"""Tagging, inflections, sentence boundaries and letter case."""
