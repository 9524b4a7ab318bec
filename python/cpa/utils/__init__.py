"""Atomic files, permissions, progress, executors and downloads."""
