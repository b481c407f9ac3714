"""Learning while the clock is stopped is found by `check`. Honest read-outs raise no alarm."""

import queue
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

from algorithms import Optimiser, PCARule
from harness.conformance import checks, off_clock
from harness.measuring import stepping

CLOCKS = SimpleNamespace(main=0.0, others=0.0)
"""Processor time, which passes only where a rule says so."""


@pytest.fixture(autouse=True)
def fake_clocks(monkeypatch):
    def sleep(_):
        for thread in threading.enumerate():
            if isinstance(thread, Later):
                thread.join()

    clocks = SimpleNamespace(
        thread_time=lambda: CLOCKS.main, process_time=lambda: CLOCKS.main + CLOCKS.others
    )
    monkeypatch.setattr(off_clock, "time", SimpleNamespace(**vars(clocks), sleep=sleep))
    monkeypatch.setattr(stepping, "time", SimpleNamespace(**vars(clocks), perf_counter=time.perf_counter))


def learn(W, X):
    vars(CLOCKS)["main" if threading.current_thread() is threading.main_thread() else "others"] += 1e-4 * len(
        X
    )
    for x in X:
        y = W @ x
        W += 0.003 * (np.outer(y, x) - np.tril(np.outer(y, y)) @ W)


class Lazy(PCARule):
    """It learns in the method `where`."""

    where: str = "weights"

    def start(self, setup):
        return setup.weights, []

    def _catch_up(self, state, method):
        W, waiting = state
        while waiting and method == self.where:
            learn(W, waiting.pop(0))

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
        return {}


class LazyArray(Lazy):
    """Its weights are an array that does the work when it is converted."""

    def weights(self, state):
        convert = lambda *_, **__: Lazy.weights(self, state)  # noqa: E731
        return type("Deferred", (), {"shape": state[0].shape, "__array__": convert})()


class Later(threading.Thread):
    """Learns once it is waited for."""

    def __init__(self, W, X):
        self.go = threading.Event()
        super().__init__(target=lambda: self.go.wait() and learn(W, X), daemon=True)

    def join(self):
        self.go.set()
        super().join()


class Threaded(PCARule):
    def start(self, setup):
        return setup.weights, queue.SimpleQueue()

    def advance(self, state, X):
        W, threads = state
        self.weights(state)
        threads.put(thread := Later(W, X.copy()))
        thread.start()

    def weights(self, state):
        while not state[1].empty():
            state[1].get().join()
        return state[0]


class Covariance(PCARule):
    def start(self, setup):
        return setup.weights, np.eye(setup.weights.shape[1])

    def advance(self, state, X):
        CLOCKS.main += 1e-4 * len(X)
        state[1][:] += X.T @ X

    def weights(self, state):
        CLOCKS.main += 1e-8 * len(state[1]) ** 3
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
        CLOCKS.main += 1e-5
        if self.how == "solve":
            return np.linalg.solve(np.linalg.cholesky(W @ W.T), W)
        if self.how == "qr" or "basis" not in cache:
            cache["basis"] = np.linalg.qr(W.T)[0].T
        return cache["basis"]


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        *((Lazy(where=where), "leaves learning to") for where in ("weights", "diagnostics", "finished")),
        (LazyArray(), "leaves learning to"),
        (Threaded(), "background thread"),
        (Covariance(), "far longer"),
    ],
)
def test_learning_off_the_clock_fails_the_check(rule, message):
    status, text = checks.clock(rule)
    assert (status, message in text) == ("failed", True)


def test_an_optimiser_cannot_evaluate_in_weights():
    class Free(Optimiser):
        def start(self, setup):
            return [setup.weights, None]

        def advance(self, state, objective, evaluations):
            state[1] = objective

        def weights(self, state):
            state[0] -= 1e-4 * state[1](state[0])[1]
            return state[0]

    assert "evaluates the objective" in checks.clock(Free())[1]


@pytest.mark.parametrize("how", ["qr", "solve", "cached", "pool"])
def test_honest_read_outs_raise_no_alarm(how):
    assert checks.clock(Honest(how=how)) == ("passed", "")
