"""Word vectors: training, import, export and analogy evaluation."""
