import numpy as np
import pytest
from cpa.ml import conjugate_gradients, ridge
from cpa.ml.feature_matrix import FeatureMatrix
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array


def make_problem(row_count, seed, dense_width=6):
    """Return a random ridge problem and its features as one dense array."""
    rng = np.random.default_rng(seed)
    dense = rng.normal(size=(row_count, dense_width)).astype("f4")
    sparse = (rng.random((row_count, 40)) < 0.1).astype("f4")
    features = FeatureMatrix(dense, csr_array(sparse), np.arange(40))
    targets = np.eye(3)[rng.integers(3, size=row_count)]
    groups = rng.integers(row_count, size=row_count)
    problem = ridge.RidgeProblem(features, targets, rng.uniform(0.2, 2, row_count), groups)
    return problem, np.hstack([dense, sparse]).astype(float)


def solve_primal(problem, design_matrix, row_selector):
    """Weighted least squares, in the primal."""
    weighted_transpose = design_matrix[row_selector].T / problem.penalties[row_selector]
    gram = weighted_transpose @ design_matrix[row_selector] + np.eye(design_matrix.shape[1])
    return np.linalg.solve(gram, weighted_transpose @ problem.targets[row_selector])


@given(st.integers(1, 30), st.integers(0, 999), st.sampled_from([0, 6]))
def test_solve_held_out_scores_match_refit_without_group(row_count, seed, dense_width):
    problem, design_matrix = make_problem(row_count, seed, dense_width)
    dual, held_out = ridge.solve_ridge(problem, score_all_folds=True)
    assert design_matrix.T @ dual == pytest.approx(
        solve_primal(problem, design_matrix, slice(None)), abs=1e-3
    )
    for index, group in enumerate(problem.group_ids):
        weights = solve_primal(problem, design_matrix, problem.group_ids != group)
        assert held_out[index] == pytest.approx(design_matrix[index] @ weights, abs=1e-3)


@pytest.mark.parametrize("landmark_count", [5, 1000])
def test_solve_iterative_matches_exact_solution(landmark_count, monkeypatch):
    monkeypatch.setattr(ridge, "MAX_DIRECT_SOLVE_ROWS", 10)
    monkeypatch.setattr(conjugate_gradients, "_LANDMARK_COUNT", landmark_count)
    problem, design_matrix = make_problem(600, seed=1)
    dual, held_out = ridge.solve_ridge(problem, score_all_folds=False)
    exact = design_matrix @ solve_primal(problem, design_matrix, slice(None))
    assert design_matrix @ design_matrix.T @ dual == pytest.approx(exact, abs=0.02)

    is_held_out = ~np.isnan(held_out[:, 0])
    assert 0.15 < is_held_out.mean() < 0.25
    assert not set(problem.group_ids[is_held_out]) & set(problem.group_ids[~is_held_out])
    weights = solve_primal(problem, design_matrix, ~is_held_out)
    assert held_out[is_held_out] == pytest.approx(design_matrix[is_held_out] @ weights, abs=0.1)
    assert not np.isnan(ridge.solve_ridge(problem, score_all_folds=True)[1]).any()


@given(st.integers(3, 20), st.integers(0, 999))
def test_cosines_match_those_of_centred_rows(row_count, seed):
    problem, design_matrix = make_problem(row_count, seed)
    centred = design_matrix - design_matrix[1:].mean(axis=0)
    centred /= np.linalg.norm(centred, axis=1, keepdims=True)
    actual = problem.features[:2].compute_centred_cosines(problem.features[1:])
    assert actual == pytest.approx(centred[:2] @ centred[1:].T, abs=1e-3)
