import pytest

from algorithms.general.loop import Loop
from algorithms.networks import per_weight
from algorithms.pca import paths


def _declined(*_):
    raise RuntimeError("it was turned off")


@pytest.fixture
def at_best(monkeypatch):
    """Turn off the paths that are faster than the named one."""

    def at_best(path):
        if path != "vector":
            monkeypatch.setattr(paths, "vector_learner", _declined)
            monkeypatch.setattr(per_weight, "Formula", _declined)
        if path == "numpy":
            monkeypatch.setattr(Loop, "compile", _declined)

    return at_best
