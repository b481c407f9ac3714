"""A cost to target belongs to the rule, whatever the budget."""

import dataclasses

import numpy as np
import pytest

from algorithms import rules
from harness import statistics
from harness.families.contract import problems
from harness.measuring.measure import checkpoint_samples
from harness.reaching import with_costs_to_target
from harness.targets import checkpoint_at_target
from tests.runs import judged_run
from tests.statistics.simulated import run, simulate


def plainly(samples, errors, target, stays_put=False):
    """The definition, word for word."""
    for at, spent in enumerate(samples):
        held = (samples <= 1.5 * spent) | (np.arange(len(samples)) == at + 1)
        is_seen = stays_put or samples[-1] > 1.5 * spent
        if is_seen and (errors[at:][held[at:]] <= target).all():
            return at
    return len(samples)


def costs(rule, task, seed, budgets):
    rows = [judged_run(rule, task, seed, epochs, None).row for epochs in budgets]
    assert all((row["status"] == "converged") == (row["samples_to_target"] > 0) for row in rows)
    return np.array([row["samples_to_target"] for row in rows])


def assert_settled(found):
    """Once there is a cost, every longer budget has the same."""
    first = np.isnan(found).sum()
    assert not np.isnan(found[first:]).any() and len(set(found[first:])) <= 1, found


@pytest.mark.parametrize("rows", [1, 7, 21, 100, 1797])
@pytest.mark.slow
def test_any_curve_keeps_its_cost_at_any_budget(rows):
    generator = np.random.default_rng(rows)
    for _ in range(40):
        spent = np.arange(3001)
        errors = generator.uniform(1, 300) / (spent + 1) + generator.uniform(0, 1.3, len(spent))
        found = []
        for budget in np.unique(np.geomspace(2, 3000, 60).round()):
            samples = np.array(checkpoint_samples(budget / rows, rows, None))
            at = checkpoint_at_target(samples, errors[samples], 1.0)
            assert at == plainly(samples, errors[samples], 1.0)
            found.append(samples[at] if at < len(samples) else np.nan)
        assert_settled(np.array(found))


@pytest.mark.parametrize(
    ("rule", "values", "problem", "budgets"),
    [
        ("foldiak", {}, "digits", [1, 2, 2.5, 5, 9.5, 10, 10.5, 11, 20, 20.5, 40, 60.3]),
        ("sanger", {}, "digits", [0.3, 1, 1.5, 2, 3, 4.5, 10, 10.5]),
        ("adam", {"rate": 0.01}, "diabetes", [3, 10, 30, 30.5, 100, 300, 1000]),
        ("scg", {}, "diabetes", [2, 5, 10, 17, 30, 31, 100, 1000]),
    ],
)
@pytest.mark.slow
def test_real_rules_keep_their_costs_at_any_budget(rule, values, problem, budgets):
    found = [costs(rules[rule](**values), problems[problem]().task(seed), seed, budgets) for seed in range(3)]
    for each in found:
        assert_settled(each)
    assert not np.isnan(found).all()


def test_the_end_of_an_epoch_is_no_success():
    rule, task = rules["foldiak"](), problems["digits"]().task(0)
    at_end, beyond = (judged_run(rule, task, 0, epochs, None).row for epochs in (6, 6.5))
    assert at_end["error"] < task.target < beyond["error"]
    assert at_end["status"] == beyond["status"] == "unconverged"


def test_the_first_hundred_samples_are_resolved_by_few_checkpoints():
    early = np.array(checkpoint_samples(1, 1000, None)[:13])
    assert (early[0], early[-1]) == (1, 100) and (early[2:] / early[1:-1] <= 1.5).all()


@pytest.mark.parametrize(
    ("errors", "options", "expected"),
    [
        ([2, 2, 2, 2, 2, 0], {}, 6),
        ([2, 2, 2, 2, 2, 0], {"stays_put": True}, 5),
        ([2, 0, 2, 0, 0, 0], {}, 3),
        ([0, 0, 0, 2, 2, 2], {}, 0),
        ([0, 0, 0, 2, 2, 2], {"truth_moves": True}, 6),
        ([0, 0, 0, 2, 2, 0], {"truth_moves": True}, 0),
        ([0, np.nan, 0, np.nan, 0, np.nan], {}, 6),
    ],
)
def test_what_counts_as_reached(errors, options, expected):
    assert checkpoint_at_target(2.0 ** np.arange(6), np.array(errors), 1.0, **options) == expected


def test_a_single_checkpoint_is_taken_at_its_word():
    row = judged_run(rules["sanger"](), problems["digits"]().task(0), 0, 20, 1).row
    assert (row["status"], row["samples_to_target"]) == ("converged", row["samples"])


def test_a_time_out_takes_no_success_away():
    results = simulate([run("a", 1e3), run("a", 1e3, seed=1), run("a", 9e4, seed=2)])
    results.runs.loc[1:, ["status", "samples", "flops", "seconds", "error"]] = "timeout", *[np.nan] * 4
    results.curves.loc[results.curves.seed > 0, "flops"] = np.nan
    found = statistics.costs_to_target(results)
    assert found.reached.tolist() == [True, True, False] * 3
    np.testing.assert_allclose(found.value[1::3], found.value[::3])
    assert with_costs_to_target(results).runs.samples_to_target.notna().tolist() == [True, True, False]


def test_stored_statuses_are_read_afresh():
    rows = [run("late", 9e4), run("stopped", 4e4, ends=4.5e4, stopped_early=True)]
    results = simulate([*rows, run("lost", 1e3, problem="moving", truth_moves=True), run("lost", 1e3)])
    lost = (results.curves.algorithm == "lost") & (results.curves.samples > 5e4)
    results.curves.loc[lost, "error"] = 1.0
    stale = dataclasses.replace(results, runs=results.runs.assign(status="converged"))
    found = with_costs_to_target(stale).runs
    assert found.status.tolist() == ["unconverged", "converged", "unconverged", "converged"]
    assert found.samples_to_target.notna().tolist() == [False, True, False, True]
