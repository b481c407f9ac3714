"""A formula rule that another rule makes as it runs."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import harness
from algorithms import Hebbian, NetworkRule, PCARule, PerWeight, kernel
from harness import specs
from harness.families.contract import problems
from harness.measuring.measure import measure

STRENGTH = 1.0


class Sanger(Hebbian):
    def update(self, W, x, y, rate):
        return W + STRENGTH * rate * (np.outer(y, x) - np.tril(np.outer(y, y)) @ W)


class Descent(PerWeight):
    def update(self, w, g, rate):
        return w - STRENGTH * rate * g


def wrapper(inner, when):
    """A rule that makes `inner` in its method `when`, and hands it all the work."""

    class Wrapper(PCARule if inner is Sanger else NetworkRule):
        def start(self, setup):
            state = {"setup": setup}
            if when == "start":
                self.make(state)
            return state

        def make(self, state):
            state["rule"] = inner(rate=0.01)
            state["inner"] = state["rule"].start(state["setup"])

        def advance(self, state, *arrays):
            if "rule" not in state:
                self.make(state)
            return state["rule"].advance(state["inner"], *arrays)

        def weights(self, state):
            return state["rule"].weights(state["inner"]) if "rule" in state else state["setup"].weights

    return Wrapper()


CASES = pytest.mark.parametrize(("inner", "problem"), [(Sanger, "spiked[n=10]"), (Descent, "sine")])


@CASES
@pytest.mark.parametrize("when", ["start", "advance"])
def test_it_learns_as_it_does_alone_and_sees_a_changed_global(inner, problem, when, monkeypatch):
    task, outer = specs.expand(problem, problems)[0].task(0), wrapper(inner, when)
    for strength in (0.5, 0.25):
        monkeypatch.setitem(globals(), "STRENGTH", strength)
        nested = measure(outer, task, 0, 2, 5)
        monkeypatch.setitem(globals(), "STRENGTH", 2.0)
        alone = measure(inner(rate=0.01 * strength / 2), task, 0, 2, 5)
        assert nested.row["flops"] == alone.row["flops"]
        np.testing.assert_allclose(nested.curve("error"), alone.curve("error"), rtol=1e-9)


@CASES
@pytest.mark.slow
def test_it_runs_on_a_worker(inner, problem):
    runs = harness.run([wrapper(inner, "advance"), inner(rate=0.01)], problem, seeds=2, epochs=1).runs
    assert set(runs.status) <= {"converged", "unconverged"}
    assert_array_equal(*(each.sort_values("seed").error for _, each in runs.groupby("algorithm")))


def test_a_kernel_made_in_every_run_is_still_refused():
    class Compiles(PCARule):
        def advance(self, W, X):
            kernel(lambda: 0)()

    task = specs.expand("spiked[n=10]", problems)[0].task(0)
    with pytest.raises(Exception, match="compiles in every run"):
        measure(Compiles(), task, 0, 1, 1)
