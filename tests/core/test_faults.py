"""Crashes, time-outs, Ctrl-C, kill -9 and a full disk, each caused for real."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from numpy.testing import assert_array_equal

import harness
from algorithms import PCARule
from harness.sweeps.workers import pool
from tests.processes import wait_until, wait_until_gone

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the faults are caused by Linux's signals")

SMALL = "spiked[n=6,samples=40]"
FAULTY = """
    import ctypes, os, pathlib, time
    import numba
    from algorithms import PCARule, register

    @numba.njit
    def spin(W):
        while W[0, 0] < 2:
            W[0, 1] += 1e-300

    @register("faulty")
    class Faulty(PCARule):
        how: str = "raises"
        def advance(self, W, X):
            if self.how == "raises":
                raise KeyError("<gone>")
            if self.how == "segfaults":
                ctypes.string_at(0)
            if self.how == "exits":
                os._exit(3)
            if self.how == "returns":
                return W
            if self.how == "spins" or (self.how == "waits" and pathlib.Path("hold").exists()):
                pathlib.Path("spinning").touch()
                spin(W)
"""


def start(folder, *arguments, **options):
    command = [sys.executable, "-m", "harness", "run", "--out", "out", "--no-report", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen(command, cwd=folder, start_new_session=True, **pipes, **options)


@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.slow
def test_each_broken_run_is_a_row_and_the_others_go_on(write, learnbench, tmp_path, jobs):
    write("faulty.py", FAULTY)
    rules = ["-a", "faulty[how=[raises,segfaults,exits,returns,spins]]", "-a", "oja", "--plugin", "faulty.py"]
    shown = learnbench(
        "run", *rules, "-p", SMALL, "--seeds", 1, "--timeout", 1, "-j", jobs, "--out", "out", status=1
    )
    runs = harness.load(tmp_path / "out").runs
    assert list(runs.status) == ["failed"] * 4 + ["timeout", "converged"]
    causes = ["KeyError: '<gone>'", "Segmentation fault", "status 3", "in place", "time-out of 1 s"]
    assert all(cause in message for cause, message in zip(causes, runs.message, strict=False))
    assert [message[-9:] for message in runs.message[[0, 1, 4]]] == [" line 15)", "line 17).", "line 24)."]
    assert (runs.budget == 4000).all()
    assert "KeyError" in shown
    assert "&lt;gone&gt;" in (tmp_path / "out" / "report.html").read_text()


@pytest.mark.slow
def test_compilation_does_not_count_towards_a_time_out(write):
    plugin = write(
        "slow.py",
        """
        import time
        import numba.extending
        from algorithms import PCARule, register

        def nothing(): ...

        @numba.extending.overload(nothing)
        def slow_to_compile():
            time.sleep(2)
            return lambda: None

        kernel = numba.njit(lambda: nothing())

        @register("slow")
        class Slow(PCARule):
            def advance(self, W, X):
                kernel()
        """,
    )
    run = harness.run("slow", SMALL, seeds=1, timeout=1, plugins=[plugin]).runs.iloc[0]
    assert run.status == "unconverged"
    assert run.compile_seconds > 2  # it slept so long


@pytest.mark.slow
def test_a_time_out_is_tried_again_only_with_more_time(write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    options = {"seeds": 1, "plugins": [write("faulty.py", FAULTY)], "out": "out"}
    hold = write("hold", "")
    reused = [
        harness.run("faulty[how=waits]", SMALL, timeout=each, **options).reused for each in (0.2, 0.1, 0.3)
    ]
    assert reused == [0, 1, 0]
    hold.unlink()
    assert harness.run("faulty[how=waits]", SMALL, timeout=600, **options).runs.status[0] == "unconverged"


@pytest.mark.parametrize("how", ["ctrl-c", "kill -9"])
@pytest.mark.slow
def test_a_sweep_stopped_in_mid_kernel_resumes_and_leaves_no_worker(write, learnbench, tmp_path, how):
    write("faulty.py", FAULTY)
    hold = write("hold", "")
    arguments = ["-a", "oja", "-a", "faulty[how=waits]", "--plugin", "faulty.py", "-p", SMALL, "--seeds", 3]
    with start(tmp_path, *arguments) as sweep:
        wait_until((tmp_path / "spinning").exists)
        wait_until(lambda: len(harness.load(tmp_path / "out").runs) == 1)
        workers = psutil.Process(sweep.pid).children(recursive=True)
        if how == "ctrl-c":
            os.killpg(sweep.pid, signal.SIGINT)
        else:
            sweep.kill()
        shown = sweep.communicate(timeout=60)[0]
    assert workers
    wait_until_gone(*(worker.pid for worker in workers))
    if how == "ctrl-c":
        assert (sweep.returncode, "Stopped" in shown, "Traceback" in shown) == (130, True, False)
    assert harness.load(tmp_path / "out").missing == 5
    learnbench("report", "out")
    hold.unlink()
    learnbench("run", *arguments, "--out", "out", "--no-report")
    runs = harness.load(tmp_path / "out").runs
    assert list(runs.sweep[1:]) == [2] * 5
    assert_array_equal(runs.error[:3], harness.run("oja", SMALL, seeds=3).runs.error)


@pytest.mark.slow
def test_a_full_disk_is_said_plainly_and_the_sweep_resumes(learnbench, tmp_path):
    import resource

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))

    arguments = ["-a", "oja", "-p", SMALL, "--seeds"]
    learnbench("run", *arguments, 2, "--out", "out", "--no-report")
    with start(tmp_path, *arguments, 100, preexec_fn=limit_files) as sweep:
        shown = sweep.communicate(timeout=120)[0]
    assert (sweep.returncode, "disk is full" in shown, "Traceback" in shown) == (2, True, False)
    assert 0 < harness.load(tmp_path / "out").missing <= 98
    learnbench("run", *arguments, 100, "--out", "out", "--no-report")
    assert_array_equal(
        harness.load(tmp_path / "out").runs.error, harness.run("oja", SMALL, seeds=100).runs.error
    )


@pytest.mark.slow
def test_two_commands_on_one_folder_take_turns(tmp_path):
    sweeps = [
        start(tmp_path, "-a", "oja", "-a", other, "-p", SMALL, "--seeds", 40) for other in ("sanger", "fsm")
    ]
    for sweep in sweeps:
        shown = sweep.communicate(timeout=300)[0]
        assert sweep.returncode == 0, shown
    runs = harness.load(tmp_path / "out").runs
    assert (len(runs), harness.load(tmp_path / "out").superseded, runs.sweep.nunique()) == (120, 0, 2)


@pytest.mark.slow
def test_a_time_out_ends_the_processes_that_a_rule_started(write, tmp_path):
    plugin = write(
        "forks.py",
        f"""
        import os, pathlib, time
        from algorithms import PCARule, register

        @register("forks")
        class Forks(PCARule):
            def advance(self, W, X):
                if child := os.fork():
                    pathlib.Path({str(tmp_path / "child")!r}).write_text(str(child))
                time.sleep(10_000)
        """,
    )
    assert harness.run("forks", SMALL, seeds=1, timeout=1, plugins=[plugin]).runs.status[0] == "timeout"
    wait_until_gone(int((tmp_path / "child").read_text()))


class Interrupted(PCARule):
    """Meets the trouble that a file names, once for each word. A signal in lower case is for the worker."""

    def advance(self, W, X):
        if troubles := (file := Path("trouble")).read_text().split():
            file.write_text(" ".join(troubles[1:]))
            if troubles[0] == "disk":
                Path("/dev/full").write_text("log")
            if troubles[0] == "memory":
                raise MemoryError
            os.kill(
                os.getppid() if troubles[0].islower() else os.getpid(), getattr(signal, troubles[0].upper())
            )
            time.sleep(600)


@pytest.mark.parametrize(
    ("trouble", "outcome"),
    [
        ("SIGTERM", "unconverged"),
        ("sigterm", "unconverged"),
        ("SIGKILL", "unconverged"),
        ("SIGKILL SIGKILL", "failed"),
        ("memory", "failed"),
        ("SIGTERM SIGTERM", "keeps ending"),
        ("disk", "disk is full"),
    ],
)
@pytest.mark.slow
def test_trouble_from_outside_is_no_rules_miss(write, tmp_path, monkeypatch, trouble, outcome):
    def run():
        return harness.run(Interrupted(), SMALL, seeds=1, epochs=1, out="out").runs

    monkeypatch.chdir(tmp_path)
    write("trouble", trouble)
    if " " in outcome:
        with pytest.raises(OSError, match=outcome):
            run()
        assert (len(harness.load("out").runs), harness.load("out").missing) == (0, 1)
    else:
        assert run().status[0] == outcome
    assert run()[["status", "failed_attempts"]].to_numpy().tolist() == [["unconverged", 0]]


@pytest.mark.slow
def test_a_worker_that_cannot_start_leaves_no_row(tmp_path, monkeypatch):
    pool.end_idle()
    with monkeypatch.context() as patch:
        patch.setattr(pool, "_START", "raise MemoryError")
        with pytest.raises(OSError, match="could not start"):
            harness.run("oja", SMALL, seeds=2, out=tmp_path)
    assert harness.load(tmp_path).missing == 2
    assert not harness.run("oja", SMALL, seeds=2, out=tmp_path).runs.failed_attempts.any()
