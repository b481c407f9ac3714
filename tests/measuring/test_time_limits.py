"""A budget in seconds, and the curve of a run that times out."""

import pickle

import numpy as np
from numpy.testing import assert_array_equal

import harness

HANGS = """
    import numba
    import numpy as np
    from algorithms import PCARule, register

    @numba.njit
    def spin(W):
        while W[0, 0] < 2:
            W[0, 1] += 1e-300

    @register("hangs")
    class Hangs(PCARule):
        after: int = 10**9

        def start(self, setup):
            return setup.weights, [0]

        def advance(self, state, X):
            W, seen = state
            seen[0] += len(X)
            if seen[0] > self.after:
                spin(W)
            for x in X:
                W += 1e-4 * np.outer(W @ x, x - W @ x @ W)

        def weights(self, state):
            return state[0]

        def diagnostics(self, state):
            return {"seen": state[1][0]}
"""


def test_a_run_that_hangs_in_compiled_code_keeps_its_curve(write, tmp_path):
    rules, plugin = ["hangs", "hangs[after=150]", "hangs[after=0]"], write("hangs.py", HANGS)
    problem = "spiked[n=8,components=2,samples=100]"
    harness.run(rules, problem, seeds=1, epochs=2, timeout=0.5, plugins=[plugin], out=tmp_path / "out")
    results = harness.load(tmp_path / "out")
    assert list(results.runs.status) == ["unconverged", "timeout", "timeout"]
    assert results.runs.error.isna().tolist() == [False, True, True]
    whole, cut, none = (results.curves[results.curves.algorithm == rule] for rule in rules)
    columns = ["samples", "error", "seen"]
    assert_array_equal(cut[columns], whole[whole.samples <= 150][columns])
    assert len(cut) > 5 > len(none) == 0


def test_the_journal_holds_what_has_been_scored_and_what_waits(tmp_path, monkeypatch):
    from algorithms import rules
    from harness.families.pca.catalogue.gaussian import Spiked
    from harness.measuring import curve, measure

    monkeypatch.setattr(curve, "_SNAPSHOT_BYTES", 1000)
    rule, task = rules["sanger"](), Spiked(n=8, components=2, samples=100).task(0)
    with (tmp_path / "journal").open("w+b") as journal:
        whole = measure.measure(rule, task, 0, 3, None, watch=measure.Watch(journal))
        journal.write(pickle.dumps(bytes(500))[:100])  # cut short by the time-out
        journal.seek(0)
        found = measure.recover(rule, task, 0, journal)
    assert found.curve_columns == whole.curve_columns
    np.testing.assert_allclose(found.curves, whole.curves, atol=1e-12)
