"""Numerical methods on NumPy arrays, independent of the text and dataset types."""
