import numpy as np
import pytest
from cpa.evaluation.metrics import compute_calibration_error
from cpa.ml import conditional_logit
from scipy.sparse import csr_array
from sklearn.linear_model import LogisticRegression


def test_fit_on_two_candidates_matches_logistic_regression():
    rng = np.random.default_rng(1)
    first, second = rng.normal(size=(2, 300, 3))
    is_first = (first - second) @ [1, -2, 0] + rng.logistic(size=300) > 0
    sample_weight = rng.random(300)
    candidates = conditional_logit.CandidateSet(
        features=csr_array(np.vstack([first, second])),
        line_indices=np.tile(np.arange(300), 2),
        is_correct=np.concatenate([is_first, ~is_first]),
        sample_weight=np.tile(sample_weight, 2),
    )
    reference = LogisticRegression(alpha=2, fit_intercept=False, tol=1e-8)
    reference.fit(first - second, is_first, sample_weight)
    assert conditional_logit.fit_coefficients(candidates, np.full(3, 2.0)) == pytest.approx(
        reference.coef_[0], abs=1e-3
    )


def test_platt_scaling_calibrates_under_label_noise():
    rng = np.random.default_rng(1)
    scores = 2 * rng.normal(size=(20_000, 4))
    labels = (2 * scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    labels[::3] = rng.integers(4, size=len(labels[::3]))
    candidates = conditional_logit.CandidateSet(
        features=csr_array(scores.reshape(-1, 1)),
        line_indices=np.repeat(np.arange(len(scores)), 4),
        is_correct=(labels[:, None] == np.arange(4)).ravel(),
        sample_weight=np.ones(scores.size),
    )
    probabilities = (np.exp(scores) / np.exp(scores).sum(axis=1, keepdims=True)).astype(np.float32)
    is_correct = labels == scores.argmax(axis=1)
    assert compute_calibration_error(probabilities.max(axis=1), is_correct) > 0.05
    correction = conditional_logit.fit_platt_scaling(candidates, np.ones(1))
    probabilities = conditional_logit.predict_probabilities(
        scores.ravel(), candidates.line_indices, correction
    ).reshape(-1, 4)
    assert compute_calibration_error(probabilities.max(axis=1), is_correct) < 0.035
    assert probabilities.sum(axis=1) == pytest.approx(1, abs=0.01)
