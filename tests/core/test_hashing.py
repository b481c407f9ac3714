"""An edit to code or to a value that it uses changes its hash, and nothing else does."""

import ast
import os
import pickle
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest

import algorithms
import harness
from algorithms import sources
from harness.families.contract import problems
from harness.sweeps.workers import hashing
from harness.sweeps.workers.hashing import CodeHash
from harness.sweeps.workers.payload import Payload

SMALL = "spiked[n=6,samples=40,components=1]"
IMPORTS = """
import collections, contextlib, dataclasses, enum, fractions, functools, logging, math, operator, os, re
import threading, types, typing
import numba, numpy as np, pandas as pd
from dataclasses import dataclass, field
from algorithms import PCARule, register, rules
"""
RULE = "\nclass Mine(PCARule):\n    def advance(self, W, X): return value\n"


def rule_with(source, edit=1):
    names = {"__name__": "__main__"}
    exec(IMPORTS + source.replace("EDIT", str(edit)) + RULE, names)
    return names["Mine"]()


@pytest.mark.parametrize(
    "source",
    [
        "@dataclass\nclass value:\n    rates: list = field(default_factory=lambda: [EDIT])",
        "@dataclass(slots=True, frozen=True)\nclass value:\n    rate: float = EDIT",
        "value = dataclasses.make_dataclass('C', [('rate', float, EDIT)])",
        "value = collections.defaultdict(lambda: EDIT)",
        "value = types.MappingProxyType({'rate': EDIT})",
        "value = np.ma.array([1, 2, 3], mask=np.arange(3) == EDIT)",
        "value = collections.namedtuple('P', ['a', 'b'][:: 3 - 2 * EDIT])(1, 2)",
        "class value(typing.NamedTuple):\n    rate: float = EDIT",
        "class Kind(enum.Enum):\n    FAST = EDIT\nvalue = Kind.FAST",
        "class value(enum.IntFlag):\n    A = EDIT",
        "value = functools.partial(np.clip, a_max=EDIT)",
        "@functools.lru_cache\ndef value(n): return n and value(n - 1) + EDIT",
        "@contextlib.contextmanager\ndef value(): yield EDIT",
        "class value:\n    def __call__(self): return EDIT",
        "class value:\n    @functools.cached_property\n    def rate(self): return EDIT",
        "class value:\n    rate = property(None, lambda self, new: EDIT)",
        "class C:\n    __slots__ = 'a'\nvalue = C()\nvalue.a = EDIT",
        "class C(dict): ...\nvalue = C()\nvalue.rate = EDIT",
        "class C(float): ...\nvalue = C()\nvalue.rate = EDIT",
        "value = types.SimpleNamespace(a={EDIT}, b=collections.deque([1]), c=slice(2), d=re.compile('x'))",
        "value = np.array([None, {'a': EDIT}])",
        "value = np.float32(EDIT), np.dtype('f4'), np.tanh, np.linalg.norm, math.sqrt",
        "value = logging.getLogger('rule').info, EDIT",
        "value = np.random.default_rng(EDIT).normal",
        "value = pd.DataFrame({'a': [EDIT], 'b': ['text']})",
        "value = fractions.Fraction(1, EDIT), operator.itemgetter(0), list[int], int | None",
        "value = rules['sgd'](rate=EDIT)",
        "value = numba.njit(fastmath=EDIT == 1)(lambda x: x)",
        "value = numba.vectorize(lambda x: x + EDIT)",
        "@numba.guvectorize('(n)->(n)')\ndef value(x, y): y[0] = EDIT",
        "a, b, c = 1, EDIT, 2\ndef value(): return a + b + c",
        "def value(*, a=EDIT): ...",
        "lock = threading.Lock()\ndef value():\n    with lock: return EDIT",
    ],
)
def test_an_edit_to_an_ordinary_value_is_seen_and_no_edit_is_none(source):
    first, again, edited = (CodeHash(rule_with(source, edit)) for edit in (1, 1, 2))
    assert first.hash == again.hash != edited.hash


def test_a_returned_text_may_name_a_variable():
    assert "GAIN" in hashing._names((lambda: "GAIN").__code__)


def test_a_scripts_variable_that_only_shares_an_attributes_name_does_not_count():
    first, other = (CodeHash(rule_with("T = EDIT\ndef value(W): return W.T", edit)) for edit in (1, 2))
    assert first.hash == other.hash


@pytest.mark.slow
def test_a_hash_is_the_same_in_another_process():
    source = IMPORTS + "value = {'a', 'b', 'c'}, lambda x: x in {'d', 'e', 'f'}" + RULE
    source += "from harness.sweeps.workers.hashing import CodeHash\nprint(CodeHash(Mine).hash)"
    hashes = {
        subprocess.check_output([sys.executable, "-c", source], env=os.environ | {"PYTHONHASHSEED": seed})
        for seed in "12"
    }
    assert len(hashes) == 1


def test_a_comment_in_learnbench_changes_no_hash_and_an_edit_does(monkeypatch):
    def hashes(old, new):
        with monkeypatch.context() as patch:
            patch.setattr(Path, "read_bytes", lambda path: read(path).replace(old, new))
            return CodeHash(algorithms.rules["sanger"]).hash, hashing.rules_hash()

    read = Path.read_bytes
    assert hashes(b"", b"") == hashes(b"import numpy as np\n", b"import numpy as np  # as ever\n\n# more\n")
    assert hashes(b"", b"") == hashes(b"Hebbian algorithm", b"Hebbian rule")
    assert set(hashes(b"", b"")).isdisjoint(hashes(b"np.tril", b"np.triu"))


def test_only_docstrings_are_in_triple_quotes_in_the_rules():
    for file in Path(algorithms.__file__).parent.rglob("*.py"):
        tree = ast.parse(source := file.read_bytes())
        bare = [node for node in ast.walk(tree) if isinstance(node, ast.Expr)]
        docstrings = sum(isinstance(getattr(node.value, "value", None), str) for node in bare)
        assert source.count(b'"""') == 2 * docstrings, file


def test_a_plugins_problem_is_known_by_the_data_that_its_file_holds(write, tmp_path):
    source = f"""
        import harness, numpy as np
        X = np.load({str(tmp_path / "x.npy")!r})
        @harness.register("held")
        class Held(harness.PCAProblem):
            def data(self, rng): return X
        """
    found = []
    for scale in (1, 1, 2):
        np.save(tmp_path / "x.npy", scale * np.eye(3))
        harness.load_plugin(write("held.py", source))
        found.append(CodeHash(problems["held"]))
    assert found[0].hash == found[1].hash != found[2].hash


def test_a_scripts_cached_functions_can_be_sent():
    rule = rule_with(
        "@functools.lru_cache(maxsize=7)\ndef twice(n): return n and twice(n - 1) + 2\n"
        "class value:\n    @functools.cached_property\n    def six(self): return twice(3)\n"
        "    @functools.cache\n    def room(self): return twice.cache_info().maxsize"
    )
    payload = Payload(is_local=True)
    payload.add(rule, CodeHash(rule))
    sent = pickle.loads(payload.entries[0].pickled).advance(None, None)()
    assert (sent.six, sent.room()) == (6, 7)


def test_a_large_package_is_hashed_whole_and_is_neither_parsed_nor_sent(write):
    for number in range(sources.LARGE_PACKAGE):
        write(f"vast/part{number}.py", "not Python, were it parsed (")
    write("vast/__init__.py", "from vast.steps import RATE\ndef never():\n    import vast.part1")
    source = """
        import algorithms, vast
        @algorithms.register("mine")
        class Mine(algorithms.PCARule):
            def advance(self, W, X): return vast.RATE
        """
    found = []
    for rate in (1, 1, 20):
        write("vast/steps.py", f"RATE = {rate}")
        harness.load_plugin(write("rule.py", source))
        found.append(CodeHash(algorithms.rules["mine"]))
    assert found[0].libraries == found[1].libraries != found[2].libraries
    assert not any(name.startswith("vast") for name in found[0].files)
    assert harness.run("mine", SMALL, seeds=1, epochs=1, checkpoints=1).runs.flops[0] == 20


def test_a_library_is_no_users_file_however_it_is_reached(write, tmp_path):
    (tmp_path / "link").symlink_to(sysconfig.get_path("stdlib"))
    (tmp_path / "ours").symlink_to(Path(algorithms.__file__).parent)
    write("target/theirs-1.dist-info/RECORD", "theirs/__init__.py,,\nsingle.py,,\n")
    for file in ("link/functools.py", "ours/contract.py", "target/theirs/steps.py", "target/single.py"):
        assert not sources.is_users(tmp_path / file)
    assert sources.is_users(tmp_path / "target/mine.py")


def test_the_standard_library_is_known_when_python_is_reached_through_a_link(tmp_path):
    (tmp_path / "python").symlink_to(sys.base_prefix)
    code = (
        f"import ast, os, runpy; is_users = runpy.run_path({sources.__file__!r})['is_users']; "
        "print(is_users(ast.__file__), is_users(os.path.realpath(ast.__file__)))"
    )
    environment = os.environ | {"PYTHONHOME": str(tmp_path / "python")}
    shown = subprocess.check_output([sys.executable, "-S", "-c", code], env=environment, text=True)
    assert shown == "False False\n"
