"""Contextual embeddings of nodes, from a transformer run with ONNX Runtime."""
