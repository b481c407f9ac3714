"""Nothing that a rule does to its process reaches another rule."""

import json
import sys

import pytest

import harness
from algorithms import rules
from tests.processes import wait_until_gone

SMALL = "spiked[n=6,samples=40]"
OBSERVER = """
import gc, json, os, pathlib, sys, threading, tracemalloc, warnings
import numba, numpy as np, psutil, threadpoolctl
from algorithms import PCARule, register

def state():
    me, tiny, third = psutil.Process(), 5e-324, [1.0, 3.0]
    return {
        "pools": max(pool["num_threads"] for pool in threadpoolctl.threadpool_info()),
        "numba": [numba.config.NUMBA_NUM_THREADS, numba.config.BOUNDSCHECK],
        "numpy": np.getbufsize(),
        "arithmetic": [tiny * 2, third[0] / third[1], -third[0] / third[1]],
        "environment": dict(os.environ),
        "folder": os.getcwd(),
        "gc": [gc.isenabled(), gc.get_threshold()],
        "hooks": [bool(sys.gettrace()), bool(sys.getprofile()), tracemalloc.is_tracing()],
        "warnings": warnings.filters[0][0] == "error",
        "cores": me.cpu_affinity() if sys.platform != "darwin" else None,
        "priority": me.nice(),
        "threads": threading.active_count(),
        "output": sys.stdout is not None and not sys.stdout.closed,
    }

@register("observer")
class Observer(PCARule):
    after: str = "nothing"
    def start(self, setup):
        pathlib.Path(__file__).with_name(f"{self.after}.json").write_text(json.dumps([os.getpid(), state()]))
        return super().start(setup)
    def advance(self, W, X): ...
"""
MEDDLER = """
import ctypes, gc, os, pathlib, subprocess, sys, threading, time, tracemalloc, warnings
import numba, numpy as np, psutil, threadpoolctl
from algorithms import PCARule, register

C_LIBRARY = ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None)

os.environ["NUMBA_MEDDLED_AT_IMPORT"] = "1"
HERE = pathlib.Path(__file__).parent
SLEEPER = "import subprocess as s, sys; "
SLEEPER += "print(s.Popen([sys.executable, '-c', 'import time; time.sleep(600)'], "
SLEEPER += "stdout=s.DEVNULL).pid)"

def settings():
    assert os.environ["NUMBA_MEDDLED_AT_IMPORT"]
    threadpoolctl.threadpool_limits(2)
    np.setbufsize(64)
    any(C_LIBRARY.fesetround(mode) == 0 for mode in (0xC00, 0xC00000, 0x300))  # towards zero
    os.environ["OMP_NUM_THREADS"] = os.environ["MEDDLED"] = "4"
    os.chdir(HERE)
    gc.disable(), gc.set_threshold(1)
    sys.settrace(lambda *_: None), sys.setprofile(lambda *_: None), tracemalloc.start()
    warnings.simplefilter("error")
    if sys.platform != "darwin":
        psutil.Process().cpu_affinity(psutil.Process().cpu_affinity()[:1])
    sys.stdout = None

def daemon():
    (HERE / f"{int(subprocess.check_output([sys.executable, '-c', SLEEPER]))}.pid").touch()

def daemon_and_exit():
    daemon(), os._exit(3)

def thread():
    threading.Thread(target=time.sleep, args=[600]).start()

def options():
    numba.config.BOUNDSCHECK = 1

def prints():
    print("\\u221e \\udce9")

def interrupts():
    raise KeyboardInterrupt

def mute():
    raise type("Mute", (Exception,), {"__str__": None})

def rambles():
    raise ValueError("x" * 10**6)

@register("meddler")
class Meddler(PCARule):
    how: str = "settings"
    def start(self, setup):
        globals()[self.how]()
        return super().start(setup)
    def advance(self, W, X): ...
"""
HARMLESS = ["settings", "prints", "interrupts", "mute", "rambles"]
LASTING = ["daemon", "thread", "options", "daemon_and_exit"]


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    """The runs by spec, and the worker's id and state after each kind of meddling."""
    folder = tmp_path_factory.mktemp("isolation")
    for name, text in (("observer", OBSERVER), ("meddler", MEDDLER)):
        (folder / f"{name}.py").write_text(text, encoding="utf-8")
    specs = ["observer"]
    for how in HARMLESS + LASTING:
        specs += [f"meddler[how={how}]", f"observer[after={how}]"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MALLOC_TRIM_THRESHOLD_", "65536")
        patch.setenv("PYTHONIOENCODING", "ascii")
        runs = harness.run(specs, SMALL, seeds=1, epochs=1, plugins=sorted(folder.glob("*.py"))).runs
    states = {path.stem: json.loads(path.read_text()) for path in folder.glob("*.json")}
    yield dict(zip(specs, runs.itertuples(), strict=True)), states
    for name in {"observer", "meddler"} & set(rules):
        rules.forget(rules[name].__module__)
    for path in folder.glob("*.pid") if sys.platform != "win32" else ():
        wait_until_gone(int(path.stem))


@pytest.mark.parametrize("how", HARMLESS + LASTING)
@pytest.mark.slow
def test_the_next_rule_finds_the_process_as_the_first_did(sweep, how):
    runs, states = sweep
    assert states[how][1] == states["nothing"][1]
    assert runs[f"observer[after={how}]"].error == runs["observer"].error
    expected = "failed" if how in ("interrupts", "mute", "rambles", "daemon_and_exit") else "unconverged"
    assert runs[f"meddler[how={how}]"].status == expected
    assert len(runs[f"meddler[how={how}]"].message) < 3000


def test_a_rule_has_one_process_for_the_whole_sweep(sweep):
    assert len({process for process, _ in sweep[1].values()}) == 1


def test_a_worker_inherits_neither_dasks_allocator_setting_nor_a_plugins_numba_options(sweep):
    state = sweep[1]["nothing"][1]
    assert {"MALLOC_TRIM_THRESHOLD_", "NUMBA_MEDDLED_AT_IMPORT"}.isdisjoint(state["environment"])
    assert (state["pools"], state["numba"][0], state["threads"]) == (1, 1, 1)
