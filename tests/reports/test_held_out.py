"""Held-out error is judged first, at each run's best validation checkpoint."""

import dataclasses

import numpy as np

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


def test_a_rule_that_only_overfits_is_not_advised(tmp_path, printed):
    results = overfitting()
    assert statistics.winners(results).winner.tolist() == ["rote"] * 3
    assert statistics.held_out_winners(results).winner.tolist() == ["steady"]
    assert statistics.overall(results).algorithm.tolist() == ["steady", "rote"]
    terminal = flat(printed(reports.print_ranking, results))
    assert terminal.startswith("Use steady") and "rote needs" not in terminal
    for text in (terminal, words(reports.write_report(results, tmp_path)), reports.notebook_html(results)):
        assert "rote overfits" in text and "rises from 0.816 to 47.8" in text
        assert text.index("steady wins") < text.index("rote wins on training only")
    (axes,) = drawn(results)["held out digits"][0].axes
    np.testing.assert_allclose(axes.collections[-1].get_offsets(), [[1e4, 0.408], [1e4, 0.816]], rtol=1e-3)
    assert axes.get_ylim()[1] < 47


def test_runs_with_no_validation_curve_are_judged_at_their_end(printed):
    results = overfitting()
    results = dataclasses.replace(results, curves=results.curves.drop(columns="validation_loss"))
    best = statistics.best_checkpoints(results)
    assert not best.validated.any() and best.test_loss.tolist() == best["last"].tolist()
    text = flat(printed(reports.print_ranking, results))
    assert "no validation curve" in text and "best checkpoint" not in text and text.startswith("Use steady")


def test_contenders_are_compared_on_the_same_deals_of_the_rows():
    counts, factors = {"a": 40, "b": 20, "poor": 5}, {"a": 1.0, "b": 1.2, "poor": 3.0}
    results = simulate(
        [row for rule, count in counts.items() for row in noisy(rule, 1e3, count, family="network")]
    )
    curves = results.curves
    curves["test_loss"] = curves.algorithm.map(factors) * np.where(curves.seed < 20, 1.0, 10.0)  # hard deals
    (contest,) = statistics.held_out_winners(results).itertuples()
    assert (contest.winner, contest.other, contest.seeds, round(contest.ratio, 6)) == ("a", "b", 20, 1.2)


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
    assert all(each in text for each in ("lbfgs overfits", "69 test rows", "no test rows on sine"))
