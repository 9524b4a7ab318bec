"""Clusters unlabelled lines into patterns, and generates their notation."""
