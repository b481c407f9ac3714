"""A worker that is kept between sweeps gives what a new one would, and does not outstay its parent."""

import contextlib
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import pytest
from numpy.testing import assert_array_equal
from sklearn import datasets

import harness
from algorithms import PCARule, sources
from harness.families import bundled
from harness.sweeps.identity import Entries
from harness.sweeps.plan import make_plan
from harness.sweeps.workers import pool
from harness.sweeps.workers.local import LocalWorkers
from harness.sweeps.workers.payload import Payload
from harness.sweeps.workers.protocol import Job, Settings
from harness.sweeps.workers.worker import version
from tests.processes import wait_until_gone

SMALL = "spiked[n=6,samples=40]"
ROOT = Path(harness.__file__).parents[1]
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks a worker for each sweep")
TELLER = """
    import os, time
    import numpy as np
    import teller_helper
    from algorithms import PCARule, register

    @register("teller")
    class Teller(PCARule):
        how: str = ""
        def advance(self, W, X):
            if self.how == "patches":
                np.left_behind = teller_helper.left_behind = 1
            if self.how == "exits":
                os._exit(0)
            if self.how == "hangs":
                time.sleep(600)
        def diagnostics(self, W):
            return {
                "value": teller_helper.value() * 1,
                "traces": hasattr(np, "left_behind") + hasattr(teller_helper, "left_behind"),
                "variable": float(os.environ.get("TOLD", 0)),
                "files": len(os.listdir()),
                "draw": np.random.random(),
            }
"""


def idle():
    return [process.pid for process in pool._idle]


def errors(rule="oja", problem=SMALL, **options):
    return harness.run(rule, problem, seeds=2, epochs=2, **options).runs.error.to_numpy()


@pytest.fixture
def tell(write):
    """Run the teller, and give its row."""
    pool.end_idle()
    plugin = write("teller.py", TELLER)
    write("teller_helper.py", "def value(): return 1")

    def tell(how="tells", **options):
        results = harness.run(f"teller[how={how}]", SMALL, seeds=1, epochs=1, plugins=[plugin], **options)
        return results.runs.iloc[0]

    return tell


@linux_only
@pytest.mark.slow
def test_one_worker_serves_edited_files_and_keeps_no_trace_of_them(tell, write):
    first, workers = tell("patches"), idle()
    assert (first.value, first.traces, len(workers)) == (1, 2, 1)
    errors()
    write("teller_helper.py", "def value(): return 2")
    assert tuple(tell()[["value", "traces"]]) == (2, 0)
    write("teller.py", TELLER.replace("* 1", "* 3"))
    assert tell().value == 6
    assert tell().draw != tell().draw
    assert idle() == workers


@pytest.mark.slow
def test_a_scripts_class_and_data_are_those_of_the_moment():
    held = [1.0]

    class Held(PCARule):
        def advance(self, W, X): ...
        def diagnostics(self, W):
            return {"held": held[0]}

    X = np.random.default_rng(0).normal(size=(30, 6))
    before = errors(problem=X)
    for held[0] in (2.0, 3.0):
        assert harness.run(Held(), SMALL, seeds=1, epochs=1).runs.held[0] == held[0]
    X[:, 0] *= 9
    after = errors(problem=X)
    pool.end_idle()
    assert_array_equal(after, errors(problem=X))
    assert (before != after).all()


@pytest.mark.slow
def test_a_new_environment_or_folder_is_followed(tell, monkeypatch, write):
    assert tell().variable == 0
    monkeypatch.setenv("TOLD", "7")
    assert tell().variable == 7
    monkeypatch.chdir(write("elsewhere/only", "").parent)
    assert tell().files == 1
    assert len(idle()) == 1


@pytest.mark.slow
def test_a_sweep_is_whole_after_a_crash_a_time_out_ctrl_c_and_a_killed_idle_worker(tell):
    def interrupt(done, total):
        if done:
            raise KeyboardInterrupt

    expected = errors()
    assert "status 0" in tell("exits").message
    assert tell("hangs", timeout=0.2).status == "timeout"
    with pytest.raises(KeyboardInterrupt):
        errors(progress=interrupt)
    assert_array_equal(errors(), expected)
    psutil.Process(*idle()).kill()
    assert_array_equal(errors(), expected)


@pytest.mark.slow
def test_threads_share_workers_that_outlive_them():
    rules = ["oja", "sanger"] * 2
    pool.end_idle()
    with ThreadPoolExecutor(2) as threads:
        found = list(threads.map(errors, rules))
    workers = idle()
    assert_array_equal(found, list(map(errors, rules)))
    assert sorted(idle()) == sorted(workers)


@pytest.mark.slow
def test_an_idle_worker_exits(monkeypatch):
    monkeypatch.setattr(pool, "IDLE_SECONDS", 0.2)
    pool.end_idle()
    expected = errors()
    wait_until_gone(*idle())
    assert_array_equal(errors(), expected)


@linux_only
@pytest.mark.parametrize("ending", ["pass", "os.kill(os.getpid(), 9)"])
@pytest.mark.slow
def test_a_fork_has_its_own_workers_and_none_outlives_the_script(write, ending):
    script = f"""
        import os, sys, psutil, harness
        from harness.sweeps.workers import pool

        def run():
            return harness.run("oja", "{SMALL}", seeds=1).runs.error[0], pool._idle[0].pid

        first = run()
        if not (fork := os.fork()):
            error, worker = run()
            sys.exit(error != first[0] or worker == first[1])
        assert os.waitpid(fork, 0)[1] == 0 and run() == first
        print([each.pid for each in psutil.Process().children(recursive=True)], flush=True)
        {ending}
    """
    command = [sys.executable, "-W", "ignore:This process", write("script.py", script)]  # of its own fork
    done = subprocess.run(command, capture_output=True, timeout=300)
    assert not done.stderr
    workers = json.loads(done.stdout)
    assert workers
    wait_until_gone(*workers)


@pytest.mark.slow
def test_a_kept_worker_with_other_rules_is_replaced_and_a_new_one_refused(monkeypatch):
    errors()
    kept = idle()
    monkeypatch.setattr("harness.sweeps.workers.worker.rules_hash", lambda: "edited")
    with pytest.raises(OSError, match="another version of learnbench"):
        errors()
    wait_until_gone(*kept)


WARMING = """
    import os, pathlib, time
    import numba
    from algorithms import PCARule, register

    SPARE, new = pathlib.Path(__file__).with_name("spare"), numba.njit(lambda: 0)

    @register("warming")
    class Warming(PCARule):
        is_first: bool = False
        def advance(self, W, X):
            if self.is_first:
                new()
                while not SPARE.exists():
                    time.sleep(0.01)
            elif not SPARE.exists():
                SPARE.write_text(str(os.getppid()))
                time.sleep(600)
"""


@linux_only
@pytest.mark.skipif(len(pool.cores()) < 2, reason="a spare worker needs a core")
@pytest.mark.slow
def test_a_spare_worker_helps_to_compile_and_has_gone_before_any_run(write, tmp_path):
    harness.load_plugin(write("warming.py", WARMING))
    settings = Settings(Payload(is_local=True), 60, False, version())
    entries = Entries(make_plan("warming[is_first=[true,false]]", SMALL, 1, 1, 1), settings.payload)
    with contextlib.closing(LocalWorkers(settings, 1)) as workers:
        answers = workers.warm_up([Job("warm", *pair) for pair in entries.pairs], lambda: None)
        assert [answer.row["status"] for _, answer in answers] == ["unconverged"] * 2
        assert not psutil.pid_exists(int((tmp_path / "spare").read_text()))


@pytest.mark.slow
def test_a_warm_up_is_short_however_late_the_first_checkpoint():
    settings = Settings(Payload(is_local=True), None, False, version())
    (pair,) = Entries(make_plan("oja", SMALL, 1, 50, [50]), settings.payload).pairs
    with contextlib.closing(LocalWorkers(settings, 1)) as workers:
        ((_, answer),) = workers.warm_up([Job("warm", *pair, epochs=50, checkpoints=(50,))], lambda: None)
    assert 0 < answer.row["samples"] <= 40


@pytest.mark.slow
def test_a_rules_first_run_records_what_its_warm_up_loaded():
    pool.end_idle()
    runs = harness.run(["oja", "aprl"], SMALL, seeds=2, epochs=2).runs
    assert list(runs.compile_seconds > 0) == [True, False] * 2


def test_the_quick_reading_of_imports_misses_none():
    odd = [
        b"import a; import b\n",
        b"if x: import a\n",
        b"from . import (a,  # )\n b)\n",
        b"import a, \\\n b\n",
    ]
    odd += [b"if TYPE_CHECKING:\r\n    import a\r\n\r\nimport b", b"from .a import b as c, d\r\nimport e\r\n"]
    own = [path.read_bytes() for name in ("algorithms", "harness") for path in (ROOT / name).rglob("*.py")]
    for source in odd + own:
        assert set(sources._imports(sources._import_statements(source))) >= set(sources._imports(source))


@pytest.mark.parametrize("name", bundled.SHAPES)
def test_bundled_data_are_scikit_learns(name):
    options = {"scaled": False} if name == "diabetes" else {}
    theirs = getattr(datasets, f"load_{name}")(return_X_y=True, **options)
    for ours, expected in zip(bundled.load(name), theirs, strict=True):
        assert_array_equal(ours, expected, strict=True)
