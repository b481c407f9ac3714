"""The kernels equal their textbook formulas at the vector widths of other processors too."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from algorithms.kernels.simd import LANES

FORMULAS = [
    "pca/test_textbook.py::test_constant_rate",
    "pca/test_formulas.py::test_state_of_every_shape[parameters1]",
    "networks/test_elementary.py",
    "networks/test_model.py::test_objective_is_the_textbook_one",
    "networks/test_stream_rules.py::test_sgd_is_its_formula",
    "networks/test_stream_rules.py::test_adam_is_its_formula",
    "networks/test_optimisers.py::test_scg_is_its_formula",
    "networks/test_optimisers.py::test_lbfgs_takes_wolfe_steps_along_the_bfgs_direction",
]


@pytest.mark.parametrize("lanes", sorted({1, 2, 4, 8} - {LANES}))
@pytest.mark.slow
def test_other_vector_widths(lanes):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *FORMULAS]
    environment = os.environ | {"LEARNBENCH_LANES": str(lanes)}
    done = subprocess.run(command, cwd=Path(__file__).parent, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
