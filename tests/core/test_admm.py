from dataclasses import replace

import numpy as np
import pytest
import scipy.stats
from hypothesis import given, settings
from hypothesis import strategies as st

from twlive.training.admm import SolverSettings, fit_network
from twlive.training.controls import Controls
from twlive.training.examples import FramePair, folds
from twlive.training.metrics import estimate, nmse, ssim
from twlive.training.subspace import principal_subspace

EXACT = SolverSettings(ridge_in=1e-10, ridge_out=1e-7, iterations=600, tolerance=1e-7)


def linear_problem(seed, rows=400):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 12)) * np.linspace(0.5, 2, 12) + 1
    mapping = rng.normal(size=(12, 8)) * 0.6 ** np.arange(8)
    return x.astype(np.float32), (x @ mapping + rng.normal(0, 0.2, (rows, 8))).astype(np.float32)


def curved_problem(rows=1500):
    x = np.random.default_rng(0).uniform(-1, 1, (rows, 3)).astype(np.float32)
    return x, np.stack([x[:, 0] * x[:, 1], np.sin(2.5 * x[:, 2]), x[:, 0] ** 2], axis=1)


@settings(max_examples=8)
@given(seed=st.integers(0, 100), rank=st.integers(1, 4), dual=st.booleans())
def test_linear_nodes_give_reduced_rank_regression(seed, rank, dual):
    x, y = linear_problem(seed)
    centred = x - x.mean(axis=0)
    fitted = centred @ np.linalg.lstsq(centred, y - y.mean(axis=0))[0]
    axes = np.linalg.svd(fitted, full_matrices=False)[2][:rank]
    expected = fitted @ axes.T @ axes + y.mean(axis=0)
    # Without the dual the constraint is a penalty, which is exact only as λ grows.
    solver = replace(EXACT, hidden=rank, activation="linear", dual=dual, coupling=3 if dual else 30)
    network = fit_network(x, y, solver if dual else replace(solver, iterations=3000)).network
    assert np.linalg.norm(network(x) - expected) < 0.02 * np.linalg.norm(expected)


@pytest.mark.parametrize("activation", ["tanh", "sigmoid"])
def test_nonlinear_nodes_learn_what_no_linear_map_can(activation):
    x, y = curved_problem()
    reported = []
    solver = SolverSettings(24, activation, ridge_in=1e-7, ridge_out=1e-3, iterations=300)
    network, history, _ = fit_network(x[:1000], y[:1000], solver, reported.append)
    assert reported == history
    assert history[-1].objective < history[0].objective / 2
    assert history[-1].primal < max(step.primal for step in history) / 5
    ones = np.column_stack([x, np.ones(len(x))])
    linear_error = ((ones @ np.linalg.lstsq(ones, y)[0] - y) ** 2).mean()
    assert ((network(x[1000:]) - y[1000:]) ** 2).mean() < linear_error / 10


@pytest.mark.parametrize("activation", ["linear", "tanh", "sigmoid"])
def test_the_papers_form_lowers_the_objective(activation):
    solver = SolverSettings(3, activation, coupling=10, ridge_out=1e-4, dual=False)
    history = fit_network(*linear_problem(0), solver).history
    assert history[-1].objective < history[0].objective / 2


def test_labels_that_are_clipped_let_far_rows_leave_the_boundary_alone():
    x = np.append(np.linspace(-1, 1, 200), np.full(100, 20)).astype(np.float32)[:, None]
    solver = replace(EXACT, hidden=1, activation="linear", coupling=3)

    def wrong(is_clipped):
        solution = fit_network(x, np.sign(x), replace(solver, is_clipped=is_clipped))
        return (np.sign(solution.network(x)) != np.sign(x)).mean()

    assert wrong(True) < 0.02 < 0.1 < wrong(False)


def test_it_stops_once_converged():
    _, history, converged = fit_network(
        *linear_problem(0), SolverSettings(8, "linear", iterations=999)
    )
    assert converged and len(history) < 300


def test_held_out_and_weightless_rows_are_not_fitted():
    x, y = linear_problem(0)
    wrong = np.arange(len(x)) < 100
    spoiled = np.where(wrong[:, None], -y, y)
    solver = SolverSettings(16, "linear", ridge_out=1e-4)
    for options in ({"weights": 1.0 * ~wrong}, {"held_out": wrong}):
        network = fit_network(x, spoiled, solver, **options).network
        assert ((network(x) - y) ** 2).mean() < 0.1 * y.var()


def test_the_subspace_is_the_svds():
    rng = np.random.default_rng(0)
    rows = (rng.normal(size=(5000, 6)) @ rng.normal(size=(6, 90)) + 3).astype(np.float32)
    basis = principal_subspace(rows, max_rank=40).basis
    exact = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)[2][:6]
    np.testing.assert_allclose(np.abs(exact @ basis), np.eye(6), atol=0.01)


def test_scores_and_controls_on_known_images():
    rng = np.random.default_rng(0)
    truth = (rng.random((200, 5)) @ rng.random((5, 144))).reshape(-1, 12, 12).astype(np.float32)
    flipped = truth[:, ::-1].copy()
    answers = Controls(flipped[:150], truth[:150], np.arange(150))(flipped[150:])
    errors = {name: nmse(answer, truth[150:]).mean() for name, answer in answers.items()}
    assert errors["black"] == 1
    assert errors["ridge"] < errors["mean"] / 5 < errors["input"] / 5
    np.testing.assert_allclose(nmse(7 * truth, truth), 0, atol=1e-10)
    np.testing.assert_allclose(ssim(7 * truth, truth), 1, atol=1e-4)


def test_few_rows_give_the_network_that_the_same_rows_repeated_do():
    x, y = curved_problem(rows=20)
    solver = SolverSettings(60, iterations=10)
    few, many = (fit_network(np.tile(x, (n, 1)), np.tile(y, (n, 1)), solver) for n in (1, 4))
    assert few.history[-1].objective == pytest.approx(many.history[-1].objective, rel=1e-3)


def test_a_take_stays_on_one_side():
    examples = [FramePair((), None, take) for take in (5, 5, 9, 2, 9, 7)]
    splits = [[[e.take for e in side] for side in fold] for fold in folds(examples, 2)]
    assert splits == [[[5, 5, 9, 9], [2, 7]], [[2, 7], [5, 5, 9, 9]]]
    assert len(folds(examples, 9)) == 4


def test_an_interval_counts_takes_and_not_their_frames():
    means = np.array([0.2, 0.5, 0.3, 0.4])
    low, high = scipy.stats.ttest_1samp(means, 0).confidence_interval()
    values, takes = np.append(np.repeat(means, 50), np.nan), np.append(np.repeat(range(4), 50), 9)
    found = estimate(values, takes)
    assert (found.mean - found.interval, found.mean + found.interval) == pytest.approx((low, high))
    assert estimate(values[:50], takes[:50]).interval is None
