"""Learning while the clock is stopped is found and is not free. Honest read-outs raise no alarm."""

import queue
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from algorithms import Optimiser, PCARule
from harness.conformance import checks
from harness.families.objectives.catalogue.rosenbrock import Rosenbrock
from harness.families.pca.catalogue.gaussian import Spiked
from harness.measuring.measure import measure

PROBLEM = Spiked(n=12, components=3, samples=500)


@pytest.fixture(autouse=True)
def one_thread():
    with threadpool_limits(1):
        yield


def learn(W, X):
    for x in X:
        y = W @ x
        W += 0.003 * (np.outer(y, x) - np.tril(np.outer(y, y)) @ W)


class Lazy(PCARule):
    """It learns in the method `where`, and adds up the time that learning takes."""

    where: str = "weights"

    def start(self, setup):
        return setup.weights, [], [0.0]

    def _catch_up(self, state, method):
        W, waiting, spent = state
        began = time.perf_counter()
        while waiting and method == self.where:
            learn(W, waiting.pop(0))
        spent[0] += time.perf_counter() - began

    def advance(self, state, X):
        state[1].append(X.copy())

    def weights(self, state):
        self._catch_up(state, "weights")
        return state[0]

    def finished(self, state):
        self._catch_up(state, "finished")
        return False

    def diagnostics(self, state):
        self._catch_up(state, "diagnostics")
        return {"spent": state[2][0]}


class LazyArray(Lazy):
    """Its weights are an array that does the work when it is converted."""

    def weights(self, state):
        convert = lambda *_, **__: Lazy.weights(self, state)  # noqa: E731
        return type("Deferred", (), {"shape": state[0].shape, "__array__": convert})()


class Threaded(PCARule):
    def start(self, setup):
        return setup.weights, queue.SimpleQueue()

    def advance(self, state, X):
        W, threads = state
        self.weights(state)
        threads.put(thread := threading.Timer(1e-3, learn, (W, X.copy())))
        thread.start()

    def weights(self, state):
        while not state[1].empty():
            state[1].get().join()
        return state[0]


class Covariance(PCARule):
    def start(self, setup):
        return setup.weights, np.eye(setup.weights.shape[1])

    def advance(self, state, X):
        state[1][:] += X.T @ X

    def weights(self, state):
        return np.linalg.eigh(state[1])[1].T[::-1][: len(state[0])]


class Honest(PCARule):
    how: str = "qr"

    def start(self, setup):
        return setup.weights, {}

    def advance(self, state, X):
        if self.how == "pool":
            state[1].setdefault("pool", ThreadPoolExecutor(1)).submit(learn, state[0], X).result()
        else:
            learn(state[0], X)
        state[1].pop("basis", None)

    def weights(self, state):
        W, cache = state
        if self.how == "solve":
            return np.linalg.solve(np.linalg.cholesky(W @ W.T), W)
        if self.how == "qr" or "basis" not in cache:
            cache["basis"] = np.linalg.qr(W.T)[0].T
        return cache["basis"]


@pytest.mark.parametrize("where", ["weights", "diagnostics", "finished"])
def test_deferred_learning_is_charged_and_fails_the_check(where):
    found = measure(Lazy(where=where), PROBLEM.task(0), 0, 2, None)
    assert found.row["seconds"] >= found.row["spent"] > 0
    assert "That time is counted" in found.row["message"]
    status, message = checks.clock(Lazy(where=where))
    assert (status, "leaves learning to" in message) == ("failed", True)


def test_deferred_learning_is_charged_with_a_single_checkpoint():
    row = measure(Lazy(), Spiked(n=9, samples=500).task(0), 0, 2, 1).row
    assert row["seconds"] >= row["spent"]


def test_a_rule_that_learns_in_a_background_thread_cannot_be_timed():
    with pytest.raises(RuntimeError, match="background thread"):
        measure(Threaded(), PROBLEM.task(0), 0, 2, None)
    assert checks.clock(Threaded())[0] == "failed"


def test_learning_in_the_conversion_of_the_weights_is_charged_and_fails_the_check():
    assert checks.clock(LazyArray())[0] == "failed"
    assert "That time is counted" in measure(LazyArray(), PROBLEM.task(0), 0, 4, 4).row["message"]


def test_a_whole_decomposition_in_weights_is_charged_and_fails_the_check():
    assert checks.clock(Covariance())[0] == "failed"
    assert "far longer" in measure(Covariance(), Spiked(n=250, samples=50).task(0), 0, 1, 2).row["message"]


def test_an_optimiser_cannot_evaluate_in_weights():
    class Free(Optimiser):
        def start(self, setup):
            return [setup.weights, None]

        def advance(self, state, objective, evaluations):
            state[1] = objective

        def weights(self, state):
            state[0] -= 1e-4 * state[1](state[0])[1]
            return state[0]

    with pytest.raises(RuntimeError, match="evaluates the objective off the clock"):
        measure(Free(), Rosenbrock().task(0), 0, 10, None)


@pytest.mark.parametrize("how", ["qr", "solve", "cached", "pool"])
def test_honest_read_outs_raise_no_alarm(how):
    assert checks.clock(Honest(how=how)) == ("passed", "")
    assert measure(Honest(how=how), PROBLEM.task(0), 0, 2, None).row["message"] == ""
