"""Automatic labelling, active learning, accuracy estimates and audits."""
