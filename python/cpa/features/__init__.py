"""Feature extraction, for classifiers and for the similarity of lines."""
