"""The declared flops are those that the kernels execute, for each kind of network and of step."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from harness.measuring.flops.process import PREAMBLE, environment

PROBLEMS = [
    "teacher[n=3,samples=20,hidden=4,activation=relu,weight_decay=0.01]",
    "teacher[n=3,samples=20,hidden=(4,3),outputs=2,activation=relu,weight_decay=0.01]",
    "teacher[n=140,samples=20,hidden=31,outputs=2,activation=relu,precision=float32]",  # fused
    "parity[bits=3,hidden=0,weight_decay=0.01]",
]
RULES = ["sgd", "sgd[rate=0.01,decay=10]", "sgd[batch_size=4,momentum=0.5]", "rprop[decay=50]", "lbfgs"]
SCRIPT = f"""{PREAMBLE}
from algorithms import rules
from harness import specs
from harness.families.contract import problems
from harness.measuring.flops.counting import counts_of
from tests.networks.test_per_weight import Unusual

for problem in {PROBLEMS}:
    task = specs.expand(problem, problems)[0].task(0)
    for rule in [Unusual(batch_size=2), *(specs.expand(spec, rules)[0] for spec in {RULES})]:
        if not task.refusal(rule):
            counts = counts_of(rule, task, 0, 200, 1)
            print(counts.declared[-1] / counts.measured[-1])
"""


@pytest.mark.slow
def test_declared_flops_are_measured_ones():
    options = {"cwd": Path(__file__).parents[2], "env": os.environ | environment(), "text": True}
    ratios = subprocess.check_output([sys.executable, "-c", SCRIPT], **options).split()
    assert [round(float(each), 3) for each in ratios] == [1.0] * (len(PROBLEMS) * (1 + len(RULES)) - 1)
