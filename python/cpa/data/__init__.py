"""The dataset of concordance lines, with its schemas, labels, notation and ontology."""
