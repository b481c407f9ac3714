"""Held-out error is judged first, at each run's best validation checkpoint."""

import dataclasses
import functools
import re

import numpy as np
import pytest

import harness
from harness import reports, statistics
from tests.networks.test_held_out import noisy_table
from tests.reports.test_report import drawn, words
from tests.statistics.simulated import noisy, simulate


def flat(text):
    return " ".join(text.split())


def overfitting():
    """`rote` trains ten times sooner, but predicts twice as badly at best, and far worse at the end."""
    results = simulate(noisy("rote", 1e3, family="network") + noisy("steady", 1e4, family="network"))
    curves = results.curves
    is_rote, late = curves.algorithm == "rote", np.log(curves.samples / 1e4).abs()
    curves["validation_loss"] = late
    curves["test_loss"] = np.where(is_rote, 0.8 + 20 * late, 0.4 + 0.01 * late) * (1 + 0.01 * curves.seed)
    curves.loc[is_rote & (curves.samples == 100), "test_loss"] = 0.01  # a fluke that validation does not see
    return results


@pytest.mark.slow
def test_a_rule_that_only_overfits_is_not_advised(tmp_path, printed):
    results = overfitting()
    assert statistics.winners(results).winner.tolist() == ["rote"] * 3
    assert statistics.held_out_winners(results).winner.tolist() == ["steady"]
    assert statistics.overall(results).algorithm.tolist() == ["steady", "rote"]
    terminal = flat(printed(reports.print_ranking, results))
    assert terminal.startswith("By test loss on digits, steady wins")
    for text in (terminal, words(reports.write_report(results, tmp_path)), reports.notebook_html(results)):
        assert "rote overfits" in text and "rises from 0.816 to 47.8" in text
        assert text.index("steady wins") < text.index("rote wins") < text.index("on training only")
        assert "luck of one fixed test set" in text and "best epoch was the last" not in text
    chart = drawn(results)["test_loss digits samples"][0]
    rings = sorted((*line.x, *line.y) for line in chart.lines if "label" not in line.style)
    np.testing.assert_allclose(rings, [[1e4, 0.408], [1e4, 0.816]], rtol=1e-3)
    assert chart.y.span()[1] < 47 and len(chart.bands) == 2


@pytest.mark.slow
def test_a_measure_is_read_at_one_checkpoint_everywhere(printed):
    """`rote` has the lower error rate, and the lower measure of the problem's own, only at the end."""
    results = overfitting()
    curves, at_end = results.curves, results.curves.samples == results.curves.samples.max()
    curves["test_error_rate"] = np.where(curves.algorithm == "rote", np.where(at_end, 0.1, 0.4), 0.2)
    curves["regret"] = 10 * curves.test_error_rate
    results.runs[["test_error_rate", "regret"]] = curves.loc[at_end, ["test_error_rate", "regret"]].to_numpy()
    for by in ("test_error_rate", "regret"):
        assert [statistics.winners(results, by, at).winner[0] for at in (None, "end")] == ["steady", "rote"]
    for at, rate in (("best", "40%"), ("end", "10%")):
        for by in (None, "test_error_rate"):
            text = flat(printed(functools.partial(reports.print_ranking, by=by, at=at), results))
            assert re.search(rf" rote (\S+ \S+ )?{rate} ", text) and (
                by or ({"10%", "40%"} - {rate}).pop() not in text
            )
    worse = dataclasses.replace(results, curves=curves.assign(regret=curves.regret.where(at_end, 99)))
    verdicts = [set(statistics.changes(results, worse, by="regret", at=at).verdict) for at in ("best", "end")]
    assert verdicts == [{"worse"}, {"same"}]
    with pytest.raises(ValueError, match="at must be 'best'"):
        statistics.winners(results, at="last")


@pytest.mark.slow
def test_a_rule_that_was_still_improving_is_named(printed):
    results = overfitting()
    results.curves["validation_loss"] = results.curves.validation_loss.where(
        results.curves.algorithm == "rote", results.curves.error
    )
    assert "the best epoch was the last for steady," in flat(printed(reports.print_ranking, results))


@pytest.mark.slow
def test_tuning_reads_where_it_is_told():
    data = harness.Data(*noisy_table(), target_error=0.15)
    for at in ("best", "end"):
        found = harness.tune(
            "adam", data, by="validation_loss", at=at, trials=2, seeds=1, fresh_seeds=0, epochs=200
        )
        losses = found.results.curves.groupby("algorithm").validation_loss.agg(
            "min" if at == "best" else "last"
        )
        assert found.trials.set_index("algorithm").value.to_dict() == pytest.approx(losses.to_dict())


@pytest.mark.slow
def test_runs_with_no_validation_curve_are_judged_at_their_end(printed):
    results = overfitting()
    results = dataclasses.replace(results, curves=results.curves.drop(columns="validation_loss"))
    best = statistics.best_checkpoints(results)
    assert not best.validated.any() and best.test_loss.tolist() == best["last"].tolist()
    text = flat(printed(reports.print_ranking, results))
    assert "no validation curve" in text and "best checkpoint" not in text and "steady wins" in text


def test_contenders_are_compared_on_the_same_deals_of_the_rows():
    counts, factors = {"a": 40, "b": 20, "poor": 5}, {"a": 1.0, "b": 1.2, "poor": 3.0}
    results = simulate(
        [row for rule, count in counts.items() for row in noisy(rule, 1e3, count, family="network")]
    )
    curves = results.curves
    curves["test_loss"] = curves.algorithm.map(factors) * np.where(curves.seed < 20, 1.0, 10.0)  # hard deals
    (contest,) = statistics.held_out_winners(results).itertuples()
    assert (contest.winner, contest.other, round(contest.ratio, 6)) == ("a", "b", 1.2)


@pytest.mark.slow
def test_a_noisy_table_is_judged_where_validation_says(printed):
    data = harness.Data(*noisy_table(), target_error=0.15)
    results = harness.run(["lbfgs", "adam"], [data, "sine"], seeds=3, epochs=400)
    curves = results.curves[results.curves.problem == data.spec]
    expected = curves.loc[curves.groupby(["algorithm", "seed"]).validation_loss.idxmin()]
    found = statistics.best_checkpoints(results).sort_values(["algorithm", "seed"])
    columns = ["samples", "test_loss", "test_error_rate"]
    np.testing.assert_array_equal(found[columns], expected[columns])
    own = found[found.algorithm == "lbfgs"]
    assert (own["last"] > 2 * own.test_loss).all() and (found.test_loss < 0.69).all()
    text = flat(printed(reports.print_ranking, results))
    assert all(each in text for each in ("lbfgs overfits", "no test rows on sine"))
