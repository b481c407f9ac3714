"""The kernel cache, in a copy of the package that can be edited."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import algorithms

CALLER = """
    from algorithms.callee import constant
    from algorithms.kernels.jit import kernel
    @kernel
    def answer():
        return constant()
"""
CALLEE = "from algorithms.kernels.jit import helper\n@helper\ndef constant():\n    return {}\n"


def test_a_change_in_a_callee_is_seen_and_nothing_is_written_to_the_installation(write, tmp_path):
    package = tmp_path / "algorithms"
    shutil.copytree(Path(algorithms.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    write("algorithms/caller.py", CALLER)

    def answer(value, cache):
        write("algorithms/callee.py", CALLEE.format(value))
        code = "from algorithms.caller import answer; print(answer(), len(answer.stats.cache_hits))"
        environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
        return subprocess.check_output(
            [sys.executable, "-Bc", code], cwd=tmp_path, env=environment, text=True
        )

    assert [answer(value, tmp_path / "cache") for value in (1, 1, 2)] == ["1 0\n", "1 1\n", "2 0\n"]
    assert answer(2, write("a-file", "") / "unwritable") == "2 0\n"
    assert not list(package.rglob("__pycache__"))
