"""The fitted model: training, prediction, explanation, text tagging and serialization."""
