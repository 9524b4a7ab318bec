"""Train/test splits, metrics, and the comparison of classifiers."""
