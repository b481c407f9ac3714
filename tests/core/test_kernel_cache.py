"""The kernel cache, in a copy of the package that can be edited."""

import os
import shutil
import subprocess
import sys
import types
from pathlib import Path

import numba
import numpy as np
import pytest

import algorithms

CALLER = """
    from algorithms.callee import constant
    from algorithms.kernels.jit import kernel, keyed_kernel
    @kernel
    def answer():
        return constant()
    def adder(amount, is_keyed):
        def add(x):
            return x + amount
        return keyed_kernel(add, f"add {amount}") if is_keyed else kernel(add)
"""
CALLEE = "from algorithms.kernels.jit import helper\n@helper\ndef constant():\n    return {}\n"
ANSWER = "print(answer(), len(answer.stats.cache_hits))"


@pytest.fixture
def start(write, tmp_path):
    """Start a program that uses the copy."""
    package = tmp_path / "algorithms"
    shutil.copytree(Path(algorithms.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    write("algorithms/caller.py", CALLER)
    write("algorithms/callee.py", CALLEE.format(1))

    def start(code=ANSWER, **settings):
        command = [sys.executable, "-Bc", f"from algorithms.caller import *\n{code}"]
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")} | settings
        return subprocess.Popen(command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE, text=True)

    return start


def output(process):
    return process.communicate()[0].strip()


@pytest.mark.slow
def test_a_change_of_callee_or_processor_is_seen_and_the_installation_is_untouched(start, write, tmp_path):
    assert [output(start()), output(start(NUMBA_CPU_NAME="generic")), output(start())] == [
        "1 0",
        "1 0",
        "1 1",
    ]
    write("algorithms/callee.py", CALLEE.format(2))
    assert output(start()) == "2 0"
    assert output(start(NUMBA_CACHE_DIR=str(write("a-file", "") / "unwritable"))) == "2 0"
    assert not list((tmp_path / "algorithms").rglob("__pycache__"))


@pytest.mark.slow
def test_a_damaged_entry_is_compiled_again_and_replaced(start, tmp_path):
    code = "adds = [adder(k, True) for k in range(5)]\n"
    code += "print([add(1) for add in adds], sum(len(add.stats.cache_hits) for add in adds))"
    assert output(start(code)) == "[1, 2, 3, 4, 5] 0"
    empty, short, flipped, noise, misplaced = (tmp_path / "cache").rglob("*.nbc")
    misplaced.write_bytes(empty.read_bytes())
    empty.write_bytes(b"")
    short.write_bytes(short.read_bytes()[:-100])
    content = bytearray(flipped.read_bytes())
    content[len(content) // 3] ^= 1
    flipped.write_bytes(content)
    noise.write_bytes(np.random.default_rng(0).bytes(5000))
    assert [output(start(code)), output(start(code))] == ["[1, 2, 3, 4, 5] 0", "[1, 2, 3, 4, 5] 5"]


@pytest.mark.slow
def test_closures_and_signatures_written_at_once_by_several_processes_stay_apart(start):
    # Both processes number their compilations alike, so only the closure tells the symbols apart.
    calls = "[adder(k, keyed) for keyed in (True, False)]"
    writers = [start(f"k = {k}; [add(x) for add in {calls} for x in (0, 0.5)]") for k in (1, 2, 1)]
    assert [output(writer) or writer.returncode for writer in writers] == [0, 0, 0]
    code = f"adds = [add for k in (1, 2) for add in {calls}]\n"
    code += (
        "print([add(x) for add in adds for x in (0, 0.5)], sum(len(add.stats.cache_hits) for add in adds))"
    )
    assert output(start(code)) == "[1, 1.5, 1, 1.5, 2, 2.5, 2, 2.5] 8"


def users(source, **values):
    """The kernel `answer` of a user's file, imported afresh, and whether its code came from the disk."""
    scope = {"__name__": "mine", "kernel": algorithms.kernel, "numba": numba, **values}
    exec(source, scope)
    return scope["answer"](), bool(scope["answer"].stats.cache_hits)


@pytest.fixture
def empty_cache(monkeypatch, tmp_path):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))


def module_with(value):
    module = types.ModuleType("settings")
    module.value = value
    return module


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "holding"),
    [
        ("answer = kernel(lambda: A)", int),
        ("answer = kernel(lambda: A[1][0])", lambda k: ("a", np.array([k]))),
        ("answer = kernel(lambda: A.value)", module_with),
        ("answer = (lambda held: kernel(lambda: held))(A)", int),
        ("answer = kernel(lambda: inner()); inner = kernel(lambda k=A: k)", int),
    ],
    ids=["global", "array", "module", "closure", "callee"],
)
def test_a_users_kernel_is_kept_until_a_value_that_it_reads_changes(
    empty_cache, monkeypatch, source, holding
):
    monkeypatch.setattr("algorithms.kernels.code_key.overload_files", list)  # other tests may have added some
    assert [users(source, A=holding(k)) for k in (1, 2, 1)] == [(1, False), (2, False), (1, True)]


@pytest.mark.slow
@pytest.mark.parametrize(
    "source",
    [
        "inner = numba.njit(lambda: 1); answer = kernel(lambda: inner())",
        "A = 1; inner = kernel(lambda: A); inner(); A = 2; answer = kernel(lambda: inner())",
    ],
    ids=["a foreign callee", "a callee that holds an old value"],
)
def test_a_users_kernel_is_not_kept_where_its_key_cannot_tell(empty_cache, source):
    assert [users(source), users(source)] == [(1, False)] * 2
