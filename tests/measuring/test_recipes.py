"""The recipes in docs/outside-solvers.md conform, and take the steps that they claim to."""

import importlib.util
import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import harness
from harness.conformance import check
from harness.measuring import compilation, trial

PAGE = (Path(__file__).parents[2] / "docs" / "outside-solvers.md").read_text(encoding="utf-8")
FILES = {name: text for text, name in re.findall(r"```python\n(# (\w+\.py)\n.*?)```", PAGE, re.DOTALL)}
SMALL = "teacher[n=3,hidden=4,samples=120]"

needs_jax = pytest.mark.skipif(not importlib.util.find_spec("optax"), reason="optax is not installed")


def failures(plugins):
    return [each for each in check(plugins=plugins) if each.status == "failed"]


@pytest.mark.slow
def test_the_recipes_conform(write):
    assert len(FILES) == PAGE.count("```python")
    assert failures([write(name, text) for name, text in FILES.items() if "optax" not in name]) == []


@pytest.mark.parametrize("kind", ["regression", "two classes", "three classes"])
@pytest.mark.slow
def test_the_partial_fit_recipe_starts_from_the_same_network_and_learns(write, kind):
    harness.load_plugin(write("partial_fit.py", FILES["partial_fit.py"]))
    X = np.random.default_rng(0).normal(size=(120, 3))
    y = {"regression": X[:, :2] ** 2, "two classes": X[:, 0] > 0}.get(kind, X.argmax(axis=1).astype(str))
    start, later = (harness.fit("sklearn_adam", X, y, hidden=6, epochs=epochs) for epochs in (0.1, 30))
    assert start.loss == pytest.approx(harness.fit("lbfgs", X, y, hidden=6, epochs=1).loss, rel=1e-12)
    assert later.loss < 0.9 * start.loss


@needs_jax
@pytest.mark.slow
def test_the_optax_recipe_is_adam(write):
    rules = ["optax_adam[batch_size=30]", "adam[batch_size=30,rate=0.01]"]
    plugin = write("optax_adam.py", FILES["optax_adam.py"])
    curves = harness.run(rules, SMALL, seeds=1, epochs=8, checkpoints=[4], plugins=[plugin]).curves
    theirs, ours = curves.error.to_numpy().reshape(2, -1)
    assert_allclose(theirs, ours, rtol=1e-5)


@needs_jax
@pytest.mark.slow
def test_jax_compiles_off_the_clock_for_each_shape_and_in_every_run(write, monkeypatch):
    # The plug-in is loaded in this process too, whose clocks must be put back.
    monkeypatch.setattr(compilation, "time", compilation.time)
    monkeypatch.setattr(trial.begin, "__defaults__", trial.begin.__defaults__)
    plugin = write(
        "retraced.py",
        """
        import types
        import jax
        from algorithms import PCARule, register
        from harness.measuring import compilation, trial

        now = [0.0]  # the worker's clock, which only tracing moves
        compilation.time = types.SimpleNamespace(perf_counter=lambda: now[0])
        trial.begin.__defaults__ = None, lambda: now[0]

        def slow_to_trace(X):
            now[0] += 1
            return X.sum()

        shared = jax.jit(slow_to_trace)

        @register("retraced")
        class Retraced(PCARule):
            always: bool = False

            def advance(self, W, X):
                if len(X) > 4:  # so the warm-up misses it
                    float((jax.jit(lambda X: slow_to_trace(X)) if self.always else shared)(X))
        """,
    )
    options = {"seeds": 1, "epochs": 1, "checkpoints": 1, "plugins": [plugin]}
    runs = harness.run("retraced[always=[false,true]]", "spiked[n=[6,7],samples=20]", **options).runs
    assert (runs.compile_seconds >= 1).all()
    assert (runs.seconds == 0).all()
