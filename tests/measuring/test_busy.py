"""A run that loses the processor is marked, and one that only waits is not. The clocks are the test's."""

import functools
from types import SimpleNamespace

import pytest

from algorithms import PCARule
from harness.families.pca.catalogue.gaussian import Spiked
from harness.measuring import busy, measure, stepping


@pytest.fixture
def run(monkeypatch):
    """Run a rule whose attempts each work, sleep and queue for so long. Give its row and their number."""
    machine = SimpleNamespace(wall=0.0, cpu=0.0, sleeps=0, queued=0.0, stops=0)
    monkeypatch.setattr(busy, "_RESOLUTION", 0.0)
    monkeypatch.setattr(busy, "waits", lambda: busy.Waits(machine.sleeps, machine.queued, machine.stops))
    monkeypatch.setattr(
        stepping, "time", SimpleNamespace(process_time=lambda: machine.cpu, perf_counter=None)
    )
    monkeypatch.setattr(measure, "begin", functools.partial(measure.begin, clock=lambda: machine.wall))
    monkeypatch.setattr(measure, "warm_up", lambda *_, **__: None)

    def run(work, queued=(0,), sleep=0.0, stopped=0.0):
        attempts = []

        class Timed(PCARule):
            def advance(self, W, X):
                attempts.append(wait := queued[len(attempts)])
                machine.wall += work + wait + sleep + stopped
                machine.cpu += work
                machine.queued += wait
                machine.sleeps += bool(sleep or stopped)
                machine.stops += bool(stopped)

        row = measure.measure(Timed(), Spiked(n=6, samples=40).task(0), 0, 1, 1).row
        return pytest.approx((row["seconds"], row["cpu_seconds"])), row["busy"], len(attempts)

    return run


def test_a_free_machine_times_once(run):
    assert run(0.001) == ((0.001, 0.001), False, 1)
    assert run(1, [0.05]) == ((1.05, 1), False, 1)


def test_a_rule_that_sleeps_keeps_its_time(run):
    assert run(0.01, sleep=0.5) == ((0.51, 0.01), False, 1)


def test_a_long_run_that_lost_time_is_marked_and_not_repeated(run):
    assert run(1, [1]) == ((2, 1), True, 1)
    assert run(1, [1], sleep=1) == ((3, 1), True, 1)
    assert run(1, stopped=5) == ((6, 1), True, 1)


def test_a_short_run_is_timed_again_at_most_twice(run):
    assert run(0.001, [0.003, 0]) == ((0.001, 0.001), False, 2)
    assert run(0.001, [0.003] * 3) == ((0.004, 0.001), True, 3)
