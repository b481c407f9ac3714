"""The flops that the test functions and `lm` declare are those that they execute."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from harness.measuring.flops.process import PREAMBLE, environment

SCRIPT = f"""{PREAMBLE}
import numpy as np

from algorithms import rules
from harness.families.contract import problems
from harness.families.objectives.catalogue.mgh import MGHProblem
from harness.measuring.flops.counting import counts_of
from harness.measuring.flops.instrument import tally

for name in problems:
    if issubclass(problems[name], MGHProblem):
        problem, before = problems[name](), tally.flops
        problem.residuals()(problem.start(np.random.default_rng(0)))
        print(problem.residual_flops() / (tally.flops - before))

counts = counts_of(rules["lm"](), problems["meyer"]().task(0), 0, 100, 1)
print(counts.declared[-1] / counts.measured[-1])
"""


@pytest.mark.slow
def test_declared_flops_are_measured_ones():
    options = {"cwd": Path(__file__).parents[2], "env": os.environ | environment(), "text": True}
    ratios = subprocess.check_output([sys.executable, "-c", SCRIPT], **options).split()
    assert [round(float(each), 2) for each in ratios] == [1.0] * 19
