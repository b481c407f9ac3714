"""Automatic seeds, on real sweeps."""

import dataclasses

import pandas as pd
import pytest

import harness
from harness import statistics
from harness.cli.options import choose_suite
from harness.statistics.contention import in_contention
from harness.suites import built_in, read_suite
from tests.statistics.simulated import measured, noisy, seeds, simulate

RULES = ["sanger[rate=0.02]", "sanger", "sanger[rate=0.001]"]
PROBLEM = "spiked[n=8,samples=500,components=2,target=0.03]"


def sweep(**options):
    return harness.run(RULES, PROBLEM, seeds="auto", epochs=60, **options)


def decided(results):
    return pd.concat([statistics.winners(results, cost) for cost in ("samples", "flops")])


@pytest.mark.slow
def test_seeds_go_to_contenders_and_repeat_exactly(tmp_path):
    results = sweep(out=tmp_path / "whole")
    counts = results.runs.algorithm.value_counts()
    assert counts[RULES[2]] == 5 < counts[RULES[0]] <= 100
    assert decided(results).sequential.all()

    def interrupt(done, total):
        if done == 18:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        sweep(out=tmp_path / "resumed", progress=interrupt)
    totals = []
    again = sweep(out=tmp_path / "whole", progress=lambda done, total: totals.append(total))
    assert max(totals, default=0) <= results.runs.busy.sum()  # only disturbed runs may be done again
    resumed = sweep(out=tmp_path / "resumed", jobs=2)
    for other in (again, resumed, harness.load(tmp_path / "whole"), harness.load(tmp_path / "resumed")):
        pd.testing.assert_frame_equal(decided(other), decided(results))

    # The same runs, had their number been fixed beforehand, would give a narrower interval.
    fixed = decided(dataclasses.replace(results, runs=results.runs.assign(auto_seeds=False)))
    assert (fixed.high / fixed.low < decided(results).high / decided(results).low).all()
    assert len(sweep(seed_flops=1e6).runs) == 15


def wanted(results, most_flops=1e11):
    return {rule for _, rule in in_contention(results, 10, most_flops)}


def test_hopeless_deterministic_and_dear_rules_get_no_seeds():
    close = noisy("a", 1e3, spread=0.4) + noisy("b", 1e3, spread=0.4)
    others = noisy("slow", 5e4) + noisy("never", 1e7) + noisy("crash", 1, status="failed")
    results = simulate(close + others + seeds("exact", [1e3] * 5, one_shot=True))
    assert wanted(results) == {"a", "b"}
    assert wanted(results, most_flops=1e9) == set()


@pytest.mark.slow
def test_seeds_follow_the_measure_and_never_the_clock():
    results = measured(a=[1, 2, 3, 1, 2], b=[2, 1, 1, 3, 2], c=[90, 91, 92, 93, 94])
    assert wanted(results) == wanted(dataclasses.replace(results, by="seconds")) == set()
    assert wanted(dataclasses.replace(results, by="miss")) == {"a", "b"}
    own = dataclasses.replace(results, runs=results.runs.assign(ranked_by="miss"))
    assert wanted(own) == {"a", "b"}


def test_suites_and_data_take_automatic_seeds():
    assert {read_suite(name).seeds for name in built_in() if name != "cardot_degras"} == {"auto"}
    data = [{"file": "survey.csv"}]
    assert choose_suite(None, None, None, None, data).seeds == "auto"
    assert choose_suite(None, None, None, None, data, seeds="7").seeds == 7
    assert choose_suite(None, None, ["digits"], None, [], seeds="auto").seeds == "auto"


@pytest.mark.parametrize("options", [{"seeds": "many"}, {"seeds": "5"}, {"seeds": "auto", "seed_flops": 0}])
def test_bad_seeds_are_refused(options):
    with pytest.raises(ValueError, match="seed"):
        harness.run("sanger", "digits", **options)
