"""The counter, on work that can be counted by hand, through the sweep that users call."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import harness
from algorithms import Optimiser, kernel, rules
from algorithms.optimisers.objective import evaluate
from harness.measuring.flops.process import PREAMBLE, environment

PLUGIN = Path(__file__).with_name("known_counts.py")
SAMPLES = 50
PER_SAMPLE = {
    "operators": 4,
    "elementary": 6,
    "branch": 1,
    "arrays": 2 * 8,
    "blas": 2 * 8 + 2 * 3 * 8 + 2 * 3 * 8,
    "norm": 2 * 8 + 1 + 1,  # Numba finds the stride by a floating-point division
    "vectors": 4 + 4 + 2,
    "parallel": 3,
    "bookkeeping": 2 * 8,
    "qr_in_start": 2 * 8,
}
UNSEEN = {
    "object_mode": "object mode",
    "foreign": "code that Numba did not compile",
    "plain_numpy": "NumPy does arithmetic (matmul)",
    "mixed_exact": "NumPy does arithmetic (multiply)",
    "mixed_sum": "NumPy does arithmetic (add)",
    "mixed_dot": "np.dot does arithmetic",
    "mixed_einsum": "einsum does arithmetic",
    "mixed_scipy": "scipy.linalg.blas.dgemm does arithmetic",
    "mixed_python": "done by Python",
    "threads": "threads",
    "idle": "no arithmetic",
}

WITH_JAX = """
    import jax
    from algorithms import PCARule, kernel, register
    doubled = jax.jit(lambda W: 2 * W)
    @kernel
    def nudge(W, X):
        for x in X:
            W[0, 0] += x[0]
    @register("ignores")
    class Ignores(PCARule):
        def advance(self, W, X):
            nudge(W, X)
    @register("calls")
    class Calls(PCARule):
        def advance(self, W, X):
            nudge(W, X)
            doubled(W)
"""


@pytest.fixture(scope="module")
def results():
    names = harness.load_plugin(PLUGIN)
    problem = f"spiked[n=8,components=3,samples={SAMPLES}]"
    specs = [f"known[work={name}]" for name in (*PER_SAMPLE, *UNSEEN, "lapack", "few_scalars")]
    yield harness.run([*specs, "sometimes"], problem, seeds=1, epochs=1, checkpoints=4, count_flops=True)
    rules.forget(rules[names[0]].__module__)


def of(table, name):
    return table[table.algorithm.isin([name, f"known[work={name}]"])]


@pytest.mark.parametrize("name", PER_SAMPLE)
@pytest.mark.slow
def test_the_count_is_exact_at_every_checkpoint(results, name):
    run, curve = of(results.runs, name).iloc[0], of(results.curves, name)
    assert (run.message, run.flops) == ("", SAMPLES * PER_SAMPLE[name])
    assert len(curve) == 4
    np.testing.assert_array_equal(curve.flops, curve.samples * PER_SAMPLE[name])


def test_factorisations_have_their_textbook_counts(results):
    m, n = 8, 3
    qr, svd = 4 * m * n**2 - 4 * n**3 / 3, 6 * m * n**2 + 20 * n**3
    square = n**3 * (1 / 3 + 2 + 9 + 2 / 3) + 2 * n**2  # Cholesky, the inverse, eigh and a system
    assert of(results.runs, "lapack").flops.item() == SAMPLES * round(qr + svd + square)


def test_a_formula_whose_work_varies_is_counted_as_it_runs(results):
    curve = of(results.curves, "sometimes")
    assert (curve.flops == curve.samples * 2 * 24 + curve.samples // 10 * 24 + curve.samples).all()
    assert of(results.runs, "sometimes").path.item() in ("numba", "numpy")


@pytest.mark.slow
def test_jax_costs_only_the_rule_that_calls_it_its_flops(write):
    pytest.importorskip("jax")
    plugin = write("with_jax.py", WITH_JAX)
    problem = f"spiked[n=8,components=3,samples={SAMPLES}]"
    runs = harness.run(
        ["calls", "ignores"], problem, seeds=1, epochs=1, count_flops=True, plugins=[plugin]
    ).runs
    assert "calls JAX" in of(runs, "calls").message.item()
    assert np.isnan(of(runs, "calls").flops.item())
    assert of(runs, "ignores").flops.item() == SAMPLES


def test_a_few_operations_on_scalars_are_counted_and_hide_nothing(results):
    extra = of(results.runs, "few_scalars").flops.item() - SAMPLES * PER_SAMPLE["arrays"]
    assert 2 * 4 <= extra <= 3 * 4  # two roots in each of four calls, and perhaps the conversion


@pytest.mark.parametrize("name", UNSEEN)
def test_work_that_cannot_be_seen_leaves_the_count_missing(results, name):
    run = of(results.runs, name).iloc[0]
    assert run.status == "unconverged"
    assert np.isnan(run.flops)
    assert of(results.curves, name).flops.isna().all()
    assert UNSEEN[name] in run.message


def test_the_line_of_unseen_work_is_named(results):
    line = PLUGIN.read_text(encoding="utf-8").splitlines().index("    W *= 1.0") + 1
    assert f"known_counts.py, line {line}" in of(results.runs, "mixed_exact").message.item()


@pytest.mark.slow
def test_an_optimiser_is_measured_with_its_objective():
    class Descent(Optimiser):
        def advance(self, w, objective, evaluations):
            descend(objective.handle, w, np.empty_like(w), evaluations)

    @kernel
    def descend(handle, w, g, evaluations):
        for _ in range(evaluations):
            evaluate(handle, w, g)
            for i in range(len(w)):
                w[i] -= 1e-4 * g[i]

    curves = harness.run(
        Descent(), "rosenbrock[n=3]", seeds=1, epochs=20, checkpoints=20, count_flops=True
    ).curves
    assert len(curves) == 20
    np.testing.assert_array_equal(curves.flops, curves.samples * (15 * 2 + 2 * 3))


def test_counting_code_has_a_cache_of_its_own(monkeypatch, tmp_path):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    assert Path(environment()["NUMBA_CACHE_DIR"]).parent == tmp_path


def test_preparing_a_counting_process_imports_no_hook():
    program = "import sys, harness.measuring.flops.process as p; p.environment(); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert {"numba", "harness.measuring.flops.instrument"}.isdisjoint(modules)


@pytest.mark.slow
def test_nothing_is_compiled_before_the_hook_is_installed():
    program = f"""
from numba.core.codegen import CPUCodeLibrary
add, seen = CPUCodeLibrary.add_ir_module, []
CPUCodeLibrary.add_ir_module = lambda *arguments: (seen.append(1), add(*arguments))
{PREAMBLE}
before = len(seen)
import numba; numba.njit(lambda: 0)()
print(before, len(seen) > 0)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == ["0", "True"]
