import pytest

from harness import statistics
from tests.statistics.simulated import noisy, simulate

STEADY = noisy("other", 5e3)


def changed(new, old=None, verdict="worse", **options):
    found = statistics.changes(simulate((old or noisy("a", 2e3)) + STEADY), simulate(STEADY + new), **options)
    assert found.verdict[found.algorithm == "other"].eq("same").all()
    return set(found.measure[found.verdict == verdict])


def test_the_same_results_show_no_change():
    assert len(changed(noisy("a", 2e3), verdict="same")) == 6


@pytest.mark.slow
def test_each_kind_of_regression_is_named():
    assert changed(noisy("a", 2e3, seconds_each=2e-6)) == {"seconds to target", "seconds per sample"}
    assert changed(noisy("a", 2e3, flops_each=1050)) == {"flops per sample", "flops to target"}
    assert changed(noisy("a", 2e3, floor=5e-4)) == {"final error"}
    assert changed(noisy("a", 1e9)) >= {"samples to target", "final error"}
    assert changed(noisy("a", 500)) == set()
    assert "samples to target" in changed(noisy("a", 500), verdict="better")


def test_times_within_the_tolerance_are_no_regression():
    assert changed(noisy("a", 2e3, seconds_each=1.2e-6)) == set()
    assert "seconds per sample" in changed(noisy("a", 2e3, seconds_each=1.2e-6), tolerance=0.05)


@pytest.mark.parametrize("status", ["diverged", "failed", "timeout"])
@pytest.mark.slow
def test_one_newly_broken_run_is_a_regression(status):
    rows = noisy("a", 2e3)
    rows[2]["status"] = status
    assert changed(rows) == {"broken runs"}
    assert changed(rows, rows) == set()
    assert changed(noisy("a", 2e3), rows) == set()


def test_a_crash_is_worse_than_a_divergence():
    assert changed(noisy("a", 2e3, status="failed"), noisy("a", 2e3, status="diverged")) == {"failed runs"}


@pytest.mark.slow
def test_what_cannot_be_compared_is_no_regression():
    assert changed(noisy("a", 2e3, machine="slow", seconds_each=1.0)) == set()
    assert changed(noisy("a", 2e3, budget=10_000)) == set()
    assert changed(noisy("a", 2e3, budget=1_000)) == set()
    assert changed(noisy("a", 2e3, target=1e-4)) == set()
    assert changed(noisy("a", 2e3, budget=10**6, status="diverged", ends=5e5)) == set()
    crowded = simulate(noisy("a", 2e3, seconds_each=1e-5), jobs=8)
    assert statistics.changes(simulate(noisy("a", 2e3)), crowded).verdict.eq("same").all()


def test_bad_input_is_refused():
    with pytest.raises(ValueError, match="share no run"):
        statistics.changes(simulate(noisy("a", 2e3)), simulate(STEADY))
    with pytest.raises(ValueError, match="tolerance"):
        changed(noisy("a", 2e3), tolerance=-1)
