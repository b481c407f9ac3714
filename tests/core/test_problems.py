import itertools
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose

from algorithms import rules
from harness import specs
from harness.families.contract import problems
from harness.families.networks.catalogue.teacher import weight_error
from harness.families.objectives.catalogue.mgh import MGHProblem
from harness.measuring.measure import measure
from tests.runs import judged_run


def task_of(spec, seed=0):
    return specs.expand(spec, problems)[0].task(seed)


# tests/objectives solves the Moré–Garbow–Hillstrom problems, without compiling each for every run.
@pytest.mark.parametrize("name", [name for name in problems if not issubclass(problems[name], MGHProblem)])
@pytest.mark.slow
def test_a_built_in_rule_reaches_each_default_target_within_its_default_budget(name):
    problem = problems[name]()
    rule = {"pca": "sanger", "network": "lbfgs", "objective": "lbfgs"}[problem.family]
    rule = specs.expand("sanger[memory=1000]" if problem.ranked_by else rule, rules)[0]
    runs = [judged_run(rule, problem.task(seed), seed, problem.epochs, 20) for seed in range(3)]
    assert sum(run.row["status"] == "converged" for run in runs) >= 2
    assert all(run.curve("error")[0] > run.row["target"] for run in runs)


def test_synthetic_spectra_are_as_described():
    spectrum = {
        name: task_of(f"{name}[n=20,samples=100000]").truth.values
        for name in ("spiked", "geometric", "brownian")
    }
    assert_allclose(spectrum["spiked"], np.geomspace(1, 0.25, 5) + 1 / 20, rtol=0.02)
    assert_allclose(spectrum["geometric"], 0.6 ** np.arange(1, 6), rtol=0.02)
    steps = np.arange(1, 21)
    assert_allclose(
        spectrum["brownian"], np.linalg.eigvalsh(np.minimum.outer(steps, steps) / 20)[:-6:-1], rtol=0.02
    )


def test_held_out_rows_are_apart_from_the_training_rows_and_scored_in_their_units():
    from sklearn.datasets import load_diabetes

    X, y = load_diabetes(return_X_y=True, scaled=False)
    task = task_of("diabetes")
    inputs, _ = task.whole(0)
    standard = (X - task.inputs.mean) * task.inputs.gain
    is_trained = (standard[:, None] == inputs).all(axis=2).any(axis=1)
    assert is_trained.sum() == task.rows == 354
    w = task.initial(0)
    residual = task.network.outputs(w, standard)[:, 0] - (y - y[is_trained].mean()) / y[is_trained].std()
    errors = task.score(w[None], np.zeros(1), None, 0).errors
    assert_allclose(errors["loss"], np.mean(residual[is_trained] ** 2) / 2)
    assert task.sizes["validation_rows"] == task.sizes["test_rows"] == 44
    assert_allclose(errors["validation_loss"] + errors["test_loss"], np.mean(residual[~is_trained] ** 2))


@pytest.mark.parametrize("seed", range(5))
def test_the_teachers_weight_error_is_the_least_over_all_orders_and_signs(seed):
    rng = np.random.default_rng(seed)
    student, teacher = (
        [(rng.normal(size=(k, n)), rng.normal(size=k)) for k, n in ((3, 4), (2, 3))] for _ in "st"
    )
    (W, b), (V, c) = student

    def flat(layers):
        return np.concatenate([part.ravel() for layer in layers for part in layer])

    least = min(
        np.sum(
            (flat([(W[order] * signs[:, None], b[order] * signs), (V[:, order] * signs, c)]) - flat(teacher))
            ** 2
        )
        for order in map(list, itertools.permutations(range(3)))
        for signs in map(np.array, itertools.product([-1, 1], repeat=3))
    )
    assert_allclose(weight_error(student, teacher), least / np.sum(flat(teacher) ** 2))


def test_a_deep_teacher_in_another_order_is_the_same_teacher():
    rng = np.random.default_rng(0)
    teacher = [(rng.normal(size=(k, n)), rng.normal(size=k)) for n, k in itertools.pairwise((4, 3, 3, 1))]
    first, second, last = np.eye(3)[[2, 0, 1]] * [1, -1, 1], -np.eye(3)[[1, 0, 2]], np.eye(1)
    turns = [np.eye(4), first, second, last]
    student = [
        (out @ W @ into.T, out @ b)
        for (W, b), (into, out) in zip(teacher, itertools.pairwise(turns), strict=True)
    ]
    assert weight_error(student, teacher) == 0


def test_a_student_that_fits_the_teacher_has_its_weights():
    run = measure(rules["lbfgs"](), task_of("teacher[n=5,hidden=2]"), 0, 2000, 5)
    assert run.row["loss"] < 1e-15
    assert run.row["weight_error"] < 1e-10 < 0.1 < run.curve("weight_error")[0]


def test_a_drifting_stream_is_scored_against_the_truth_of_the_moment():
    task = task_of("drifting[n=8,spikes=2,components=2,period=800000]")
    stream = np.vstack([X.copy() for (X,) in task.source(0)(110_000)])
    late = np.linalg.eigh(np.cov(stream[90_000:].T))[1].T[:-3:-1]
    errors = task.score(np.array([late, late]), np.array([100_000.0, 0.0]), rules["sanger"](), 0).errors
    assert errors["weight_error"][0] < 2e-3
    assert_allclose(errors["subspace_error"], [0, 0.5], atol=0.02)  # an eighth of a turn


@pytest.mark.slow
def test_a_long_stream_needs_no_more_memory_than_a_short_one():
    def peak(epochs):
        tracemalloc.start()
        measure(rules["sanger"](), task_of("drifting[n=10,samples=100000]"), 0, epochs, 10)
        return tracemalloc.get_traced_memory()[1], tracemalloc.stop()

    peak(1)
    short, long = peak(1)[0], peak(30)[0]
    assert long < 1.2 * short < 3e6  # only the further checkpoints, where the samples are 240 MB
