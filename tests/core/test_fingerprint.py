"""An edit is either seen, or stops the runs from being reused."""

import os
import pickle
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest
from harness.sweeps.workers.fingerprint import Fingerprint

import algorithms
import harness
from algorithms import sources
from harness.families.contract import problems
from harness.sweeps import identity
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
        "value = types.ModuleType('settings')\nvalue.rate = EDIT",
        "value = numba.njit(fastmath=EDIT == 1)(lambda x: x)",
        "value = numba.vectorize(lambda x: x + EDIT)",
        "@numba.guvectorize('(n)->(n)')\ndef value(x, y): y[0] = EDIT",
        "@numba.experimental.jitclass([('a', numba.f8)])\nclass value:\n    def __init__(s): s.a = EDIT",
        "def value(*, a=EDIT): open('log', 'a')",
        "def value():\n    with open(\n        os.path.join('log', 'EDIT'),\n        mode='wb',\n    ): pass",
        "def value(path): return (path / 'EDIT').open('w')",
        "class value:\n    def load(self): return EDIT\n    def rate(self): return self.load()",
    ],
)
def test_an_edit_to_an_ordinary_value_is_seen_and_no_edit_is_none(source):
    first, again, edited = (Fingerprint(rule_with(source, edit)) for edit in (1, 1, 2))
    assert first.unseen == []
    assert first.hash == again.hash != edited.hash


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("value = threading.Lock()", "_thread.lock"),
        ("value = (x for x in [1])", "generator"),
        ("import uuid\nvalue = uuid.uuid4()", "uuid.UUID"),
        ("class C:\n    def __reduce__(self): return 'value'\nvalue = C()", "__main__.C"),
        ("def value(): return np.load('rate.npy')", "value uses load"),
        ("import numpy as xp\ndef value(): return xp.load('rate.npy')", "value uses load"),
        ("import json\ndef value(): return json.loads(open('rates').read())['w']", "value uses open"),
        ("def value(): return open('rates').read().split('x')", "value uses open"),
        ("value = open", "it uses open"),
        ("import pathlib\nvalue = pathlib.Path('rate').read_text", "read_text"),
        ("import configparser\ndef value(): configparser.ConfigParser().read('rate.ini')", "ConfigParser"),
        ("import sqlite3\ndef value(): return sqlite3.connect('rates')", "connect"),
        ("import runpy\ndef value(): return runpy.run_path('rate.py')", "run_path"),
        ("value = np.frompyfunc(lambda x: x, 1, 1)", "ufunc"),
        ("from numpy import loadtxt as value", "loadtxt"),
        ("def value():\n    key = 'w'\n    return open('rate').read()", "open"),
        ("def value(): return os.environ['RATE']", "environ"),
        ("from os import environ\ndef value(): return environ['RATE']", "environ"),
        ("def value(): return globals()['RATE']", "globals"),
        ("value = []\nfor _ in range(5000): value = [value]", "list"),
    ],
)
def test_what_is_not_understood_is_said_to_be_unseen(source, reason):
    assert reason in Fingerprint(rule_with(source)).unseen[0]


def test_built_in_rules_and_problems_are_seen_whole():
    for cls in (*algorithms.rules.values(), *problems.values()):
        assert Fingerprint(cls, cls.__module__).unseen == [], cls


def test_a_plugins_problem_is_known_by_its_familys_code_and_the_data_that_its_file_holds(write, tmp_path):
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
        found.append(Fingerprint(problems["held"]))
    assert {"harness.families.pca.task", "harness.families.pca.truth"} <= found[0].files.keys()
    assert found[0].unseen == []
    assert found[0].state == found[1].state != found[2].state


def test_a_file_that_is_imported_late_and_reads_data_is_unseen(write, tmp_path, monkeypatch):
    write("late.py", "import numpy as np\nRATE = np.load('rate.npy')")
    monkeypatch.syspath_prepend(tmp_path)
    assert Fingerprint(rule_with("def value():\n    import late")).unseen == ["late.py uses load"]


def test_every_file_of_the_flop_counter_is_in_the_hash(monkeypatch):
    before, read = identity.measuring_hash(), Path.read_bytes
    for file in set(Path(identity.flops.__path__[0]).glob("[a-z]*.py")):
        monkeypatch.setattr(Path, "read_bytes", lambda path, file=file: read(path) + b"#" * (path == file))
        assert identity.measuring_hash() != before, file


def test_a_rule_that_reads_a_file_is_run_afresh_and_says_why_once(tmp_path, caplog):
    file = tmp_path / "rate.npy"

    class Reads(algorithms.PCARule):
        unused: int = 0

        def advance(self, W, X):
            rate = np.load(file)
            for x in X:
                W += rate * (W @ x) * (x - W @ x * W)

    for rate in (0.01, 0.02):
        np.save(file, rate)
        caplog.clear()
        runs = harness.run([Reads(), Reads(unused=1), f"oja[rate={rate}]"], SMALL, seeds=1, out=tmp_path).runs
        assert runs.error[0] == pytest.approx(runs.error[2], rel=1e-8)
        assert caplog.text.count("advance uses load") == 1
    assert list(harness.load(tmp_path).runs.sweep) == [1, 2, 2, 2]


def test_a_scripts_cached_functions_can_be_sent():
    rule = rule_with(
        "@functools.lru_cache(maxsize=7)\ndef twice(n): return n and twice(n - 1) + 2\n"
        "class value:\n    @functools.cached_property\n    def six(self): return twice(3)\n"
        "    @functools.cache\n    def room(self): return twice.cache_info().maxsize"
    )
    payload = Payload(is_local=True)
    payload.add(rule, Fingerprint(rule))
    sent = pickle.loads(payload.entries[0]).advance(None, None)()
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
        found.append(Fingerprint(algorithms.rules["mine"]))
    assert found[0].hash == found[1].hash != found[2].hash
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
