"""A run that loses the processor is timed again, and one that only waits is not."""

import math
import os
import subprocess
import sys
import time
from types import SimpleNamespace

import psutil
import pytest

import harness
from algorithms import PCARule
from harness.measuring import busy


class Machine:
    """Clocks for a process that gets `share` of the processor, counted in steps of `tick`."""

    def __init__(self, tick):
        self.wall, self.used, self.waits, self.share, self.tick, self.attempts = 0.0, 0.0, 0, 1.0, tick, 0

    def spend(self, seconds):
        self.used += seconds
        self.wall += seconds / self.share

    def perf_counter(self):
        self.spend(1e-5)
        return self.wall

    monotonic = perf_counter

    def process_time(self):
        self.spend(1e-5)
        return self.used // self.tick * self.tick

    def time(self, work, shares, afterwards=1.0, sleep=0.0):
        """The seconds kept and the verdict, where the attempts get these shares in turn."""
        shares = iter(shares)

        def attempt():
            self.attempts, self.share = self.attempts + 1, next(shares)
            used, began = self.process_time(), self.perf_counter()
            self.spend(work)
            self.wall, self.waits = self.wall + sleep, self.waits + bool(sleep)
            wall, self.share = self.perf_counter() - began, afterwards
            trial = SimpleNamespace(wall_seconds=wall, processor_seconds=self.process_time() - used)
            trial.rule = SimpleNamespace(spec="rule")
            return SimpleNamespace(trial=trial)

        kept, is_busy = self.retimer.undisturbed(attempt)
        return pytest.approx(kept.trial.wall_seconds, rel=0.05), is_busy, self.attempts


@pytest.fixture(params=["fine", "windows"])
def machine(request, monkeypatch):
    machine = Machine(1e-9 if request.param == "fine" else 1 / 64)
    machine.retimer = busy.Retimer()
    monkeypatch.setattr(busy, "time", machine)
    monkeypatch.setattr(busy, "_waits", lambda: machine.waits if request.param == "fine" else math.nan)
    busy._tick.cache_clear()
    yield machine
    busy._tick.cache_clear()


@pytest.mark.parametrize("work", [1e-3, 0.01, 0.02, 0.1, 1])
def test_a_free_machine_times_once(machine, work):
    for attempts in range(1, 20):
        assert machine.time(work, [1]) == (work, False, attempts)


def test_a_rule_that_sleeps_keeps_its_time(machine):
    extra = machine.tick > 0.01  # Windows cannot tell waiting from a passing load without one more attempt
    for runs in (1, 2, 3):
        assert machine.time(0.01, [1, 1], sleep=0.5) == (0.51, False, runs + extra)


def test_a_machine_that_stays_busy_is_recorded_and_wastes_no_long_run(machine):
    assert machine.time(1, [0.5], afterwards=0.5) == (2, True, 1)
    assert machine.time(1, [0.5], afterwards=0.5, sleep=1) == (3, True, 2)


def test_a_passing_load_is_timed_away(machine):
    assert machine.time(1, [0.5, 1]) == (1, False, 2)


@pytest.mark.parametrize("machine", ["fine"], indirect=True)
def test_retiming_is_bounded_and_keeps_the_best(machine):
    assert machine.time(1e-3, [0.2, 0.3, 1], afterwards=0.5) == (1e-3, False, 3)
    machine.wall += 2
    assert machine.time(1, [0.2, 0.5, 0.4]) == (2, True, 6)
    assert machine.time(1, [0.5]) == (2, True, 7)  # it rests


@pytest.mark.skipif(sys.platform != "linux", reason="processes are pinned to a core")
def test_a_real_rival_is_recorded_in_the_store(tmp_path):
    core = min(os.sched_getaffinity(0))

    class Pinned(PCARule):
        def advance(self, W, X):
            os.sched_setaffinity(0, [core])
            began = time.process_time()
            while time.process_time() - began < 0.05:
                pass

    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as rival:
        try:
            psutil.Process(rival.pid).cpu_affinity([core])
            harness.run(Pinned(), "spiked[n=6,samples=40]", seeds=2, epochs=1, checkpoints=1, out=tmp_path)
        finally:
            rival.kill()
    assert harness.load(tmp_path).runs.busy.tolist() == [True, True]
