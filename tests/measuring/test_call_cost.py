"""The cost of calling a rule again is taken off its seconds, by a clock that the test controls."""

import numpy as np
import pytest

from algorithms import PCARule
from harness.families.pca.catalogue.gaussian import Spiked
from harness.measuring import busy, call_cost, measure, trial
from harness.measuring.measure import checkpoint_samples


@pytest.mark.parametrize(("call", "sample", "is_net"), [(2e-6, 3e-7, True), (2e-6, 1e-3, False)])
def test_what_is_left_is_the_learning_and_one_call(monkeypatch, call, sample, is_net):
    now = [0.0]

    class Ticking(PCARule):
        def advance(self, W, X):
            now[0] += call + sample * len(X)

    def begin(*arguments):
        return trial.begin(*arguments, clock=lambda: now[0])

    monkeypatch.setattr(call_cost, "begin", begin)
    marks, rows = checkpoint_samples(2, 500, None), []
    run = begin(Ticking(), Spiked(n=8, samples=500).task(0), 0, marks[-1])
    run.run(marks, lambda: rows.append((run.seconds, run.calls)) or True)
    seconds, calls = map(np.array, zip(*rows, strict=True))
    expected = call + sample * np.array(marks) if is_net else seconds
    np.testing.assert_allclose(call_cost.net_seconds(run, marks, seconds, calls), expected, rtol=1e-6)


@pytest.mark.parametrize("checkpoints", [1, 3, 50, None])
@pytest.mark.slow
def test_a_calls_cost_is_not_mistaken_for_the_noise_of_a_long_run(monkeypatch, checkpoints):
    now, starts, call, sample = [0.0], [], 2e-7, 1e-8

    class Uneven(PCARule):
        def start(self, setup):
            starts.append(1 + 0.05 * (len(starts) % 2))  # every other run is 5% slower
            return setup.weights

        def advance(self, W, X):
            now[0] += call + sample * starts[-1] * len(X)

    def begin(*arguments):
        return trial.begin(*arguments, clock=lambda: now[0])

    monkeypatch.setattr(busy, "was_disturbed", lambda *_: False)
    for module in (call_cost, measure):
        monkeypatch.setattr(module, "begin", begin)
    for parity in (0, 0, 1):  # the first also warms up
        call_cost.forget_call_costs()
        starts[:] = [1] * parity
        row = measure.measure(Uneven(), Spiked(n=64, samples=1000).task(0), 0, 40, checkpoints).row
        assert row["seconds"] == pytest.approx(sample * 40_000, rel=0.06)
