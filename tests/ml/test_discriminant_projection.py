import numpy as np
from cpa.ml.discriminant_projection import fit_discriminant_projection
from cpa.ml.feature_matrix import compute_group_means


def test_projection_keeps_sense_discriminating_axis():
    """Axis 0 separates senses, axis 1 separates verbs, and axis 2 is high-variance noise."""
    rng = np.random.default_rng(1)
    sense_ids = np.repeat(np.arange(200), 10)
    verb_ids = sense_ids // 4
    embeddings = rng.normal(size=(2000, 3)) * [0.2, 0.2, 3]
    embeddings[:, 0] += rng.normal(size=200)[sense_ids]
    embeddings[:, 1] += 3 * rng.normal(size=50)[verb_ids]
    projection_matrix = fit_discriminant_projection(
        embeddings.astype(np.float32), verb_ids, sense_ids
    )
    axis_norms = np.linalg.norm(projection_matrix, axis=1)
    assert axis_norms[0] > 3 * max(axis_norms[1:])
    assert np.abs(projection_matrix[:, 0]).argmax() == 0


def test_group_means_returns_mean_per_group():
    rows = np.arange(8, dtype=np.float32).reshape(4, 2)
    means = compute_group_means(rows, np.array([2, 0, 2, 0]), 4)
    assert means.tolist() == [[4, 5], [0, 0], [2, 3], [0, 0]]
