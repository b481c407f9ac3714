"""The opening, the verdicts, the tables and the figures say the same thing."""

import functools
import html
import re

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom, gmean

import harness
from harness import reports, statistics
from harness.reports.advice import advice, cautions
from harness.reports.boards import summary
from harness.reports.formats import markdown
from harness.reports.overview import Overview
from harness.reports.text import measured, rounded_up
from harness.reports.verdicts import verdict_table
from tests.reports.test_held_out import flat
from tests.reports.test_report import drawn
from tests.statistics.simulated import noisy, run, seeds, simulate


def grid(count, **costs):
    return simulate(
        [
            row
            for k in range(count)
            for rule, cost in costs.items()
            for row in noisy(rule, cost, problem=f"p{k}")
        ]
    )


def test_fifty_problems_give_one_tally(printed):
    results = grid(50, slow=8e3, fast=2e3, never=1e9)
    text = printed(reports.print_ranking, results)
    assert (
        text.startswith("By samples to target on 50 problems, fast wins 50.") and len(text.splitlines()) < 20
    )
    costs = results.runs.groupby("algorithm").samples_to_target.agg(gmean)
    found = statistics.overall(results).set_index("algorithm").samples
    assert found.tolist() == pytest.approx([1, costs["slow"] / costs["fast"], np.nan], nan_ok=True)


def test_the_tally_gives_the_widest_difference_and_the_table_its_kind_of_mean():
    # The small problem has the wider bound as a share, and the large one as a difference.
    rows = [
        run(rule, 1e3, seed, f"p{size}", gain=-size * (1 + spread * side * sign))
        for size, spread in ((1, 0.04), (100, 0.02))
        for rule, side in (("a", 1), ("b", -1))
        for seed, sign in enumerate([1, -1] * 3)
    ]
    overview = Overview(results := simulate(rows), "gain")
    widest = statistics.winners(results, "gain").at_most_difference.max()
    assert widest > 1
    assert f"on 2, no rival is better by more than {rounded_up(widest)} in gain." in advice(overview, "pca")
    assert "but arithmetic for gain." in summary(overview, "pca").caption


@pytest.mark.parametrize(
    ("rules", "count", "text"),
    [("ab", 1, "on 2, there are too few seeds to tell."), ("a", 5, "no rival. a is the only rule.")],
)
def test_the_tally_says_why_there_is_no_bound(rules, count, text):
    rows = [row for rule in rules for name in "pq" for row in noisy(rule, 1e3, count, problem=name)]
    assert text in advice(Overview(simulate(rows)), "pca")


def test_the_opening_says_where_its_rule_has_no_mean():
    rows = seeds("a", [1e3, 1e9, 1.1e3, 1e9, 1.2e3], problem="p") + noisy("a", 1e3, problem="q")
    rows += noisy("b", 1e4, problem="p") + noisy("b", 1e4, problem="q")
    text = advice(Overview(simulate(rows)), "pca")
    assert "often misses the target on 1. On the 1 where it has a figure for samples to target, it" in text


def test_prices_are_of_the_measure_that_was_asked_for():
    rows = noisy("a", 1e3, problem="p") + noisy("a", 1e3, problem="q")
    overview = Overview(simulate(rows + noisy("a", 1e3, problem="r", gap=0.5)), "gap")
    assert "On the 1 where it has a figure for gap, it takes 100 ms" in advice(overview, "pca")
    assert summary(overview, "pca").frame.seconds.tolist() == ["100 ms"]


def test_a_table_says_by_itself_how_its_runs_were_read():
    results = simulate(noisy("a", 1e3, family="network", test_loss=0.5, busy=True))
    results.curves[["validation_loss", "test_loss"]] = 0.5
    for at, text in (("best", "at their best checkpoint"), ("end", "at the end of the budget")):
        assert f"{text}. The machine was busy" in summary(Overview(results, at=at), "network").caption


def test_a_verdict_says_what_failures_its_seeds_cannot_rule_out():
    overview = Overview(results := simulate(noisy("a", 1e3) + noisy("b", 1e4)))
    assert binom.pmf(0, 5, statistics.winners(results).unseen_misses[0]) == pytest.approx(0.05)
    assert "5 seeds cannot rule out failure in 45% of runs" in cautions(overview, "pca")
    assert "if the leader fails no more often than its seeds show" in verdict_table(overview).caption
    assert not cautions(Overview(simulate(seeds("a", [1e3] * 5) + noisy("b", 1e4))), "pca")  # a repeats


@pytest.mark.parametrize("costs", [[1.5e3, 9e3], [1.5e3]])
@pytest.mark.parametrize("rival", [1e3, 1e4])
def test_a_rival_with_few_seeds_hides_nothing_of_the_others(costs, rival):
    results = simulate(noisy("a", 1e3, 20) + noisy("b", rival, 20) + seeds("few", costs))
    rest = statistics.ranking(results, "samples").query("algorithm != 'few'").at_most.max()
    ending = f"No other rival is more than {rounded_up(rest)}× better."
    ending = ending if rival == 1e3 else "Every other rival is clearly behind."
    assert rest < 1.2
    assert verdict_table(Overview(results)).frame.verdict[0].endswith(f"of few ({len(costs)}). {ending}")


def test_a_bar_in_a_bold_cell_splits_no_column():
    assert r"| **a\|b** |" in markdown(reports.Table("t", pd.DataFrame({"x": ["a|b"]}), bold={(0, 0)}))


def test_a_rule_is_not_advised_for_the_problems_that_it_skipped():
    rows = noisy("narrow", 1e3, problem="a") + [
        row for name in "abc" for row in noisy("wide", 1e4, problem=name)
    ]
    text = advice(Overview(simulate(rows + noisy("poor", 5e4, problem="b"))), "pca")
    assert "wide has the best record of the rules that ran on 3, and is clearly behind on 1" in text


@pytest.mark.parametrize(
    ("rows", "verdict"),
    [
        (noisy("a", 1e3) + noisy("b", 4e3), r"a wins: [\d.]+× \(.*\) fewer samples than b\. a takes"),
        (seeds("a", [1e3] * 5) + seeds("b", [4e3] * 5), r"a wins: [\d.]+× fewer samples than b\."),
        (
            noisy("a", 1e3, 60) + noisy("b", 1e3, 60),
            r"no rival is more than 1.0\d× better. It equals ., within",
        ),
        (noisy("a", 1e3, spread=0.6) + noisy("b", 1e3, spread=0.6), r"leads; .*× better\. . may be best too"),
    ],
)
@pytest.mark.slow
def test_each_kind_of_verdict(rows, verdict):
    assert re.search(verdict, advice(Overview(simulate(rows)), "pca"))


@pytest.mark.slow
def test_the_table_is_the_same_in_all_four_forms(tmp_path, printed):
    rows = seeds("a", [1e3, 2e3] * 2) + seeds("b", [2e3, 1e3, 2e3, 1.1e3]) + seeds("c", [5e4, 5e4, 5e4, 1e9])
    results = simulate(rows + seeds("d", [1e9] * 4))
    page = reports.write_report(results, tmp_path, tables=["latex", "markdown"]).read_text("utf-8")
    tex, md = ((tmp_path / f"tables/summary-pca.{kind}").read_text("utf-8") for kind in ("tex", "md"))
    costs = results.runs.samples_to_target.fillna(2e5).groupby(results.runs.algorithm).agg(gmean)
    a, b, c = (f"{float(f'{cost:.3g}'):,.0f}" for cost in costs[:3])
    for text in (
        printed(reports.print_ranking, results),
        html.unescape(re.sub("<[^>]*>", " ", page)),
        re.sub(r"\\textbf|[{}&]", "", tex),
        re.sub(r"\*\*(?!\*)|[\\|]", "", md),
    ):
        cells = re.findall(r"\b([a-d]) ([*†(][\d,/)]+) ", flat(text))[:4]
        assert cells == [("a", f"*{a}"), ("b", f"*{b}"), ("c", f"†{c}"), ("d", "(0/4)")]
        assert "Geometric means over seeds" in flat(text) and "† holds a charge" in flat(text)
    assert page.count("<b>") == tex.count(r"\textbf") == 1
    assert f"<b>*{a}</b>" in page and rf"\textbf{{{{*}}{a}}}" in tex and rf"**\*{a}**" in md


@pytest.mark.parametrize(("by", "scale"), [("error", 1), (None, 1e3)])
@pytest.mark.slow
def test_a_fixed_budget_shows_prices_and_no_target(by, scale, tmp_path, printed):
    paces = {"slow": (1e3, 1e-5), "quick": (1e4, 1e-6), "worse": (2e4, 2e-6)}
    rows = [
        row for rule, (cost, pace) in paces.items() for row in noisy(rule, scale * cost, seconds_each=pace)
    ]
    results = simulate(rows, by=by)
    text = flat(printed(functools.partial(reports.print_ranking, by=by), results))
    assert "slow takes 1 s (10× that of quick) and 100 Mflop (the least)." in text
    assert re.search(r"quick [\d.e-]+ 100 ms 100 Mflop", text)
    page = reports.write_report(results, tmp_path).read_text("utf-8")
    assert not re.search("reached|to target", text + " ".join(re.findall("<thead>.*", page)[:3]))
    rings = np.transpose(drawn(results)["frontier digits seconds"][0].lines[1][:2])
    errors = results.runs.groupby("algorithm").error.agg(gmean)
    np.testing.assert_allclose(rings, [[0.1, errors["quick"]], [1, errors["slow"]]])


@pytest.mark.slow
def test_a_rule_that_holds_all_the_data_is_not_advised(printed):
    rules = ["incremental_pca", "incremental_pca[batch_size=10]", "exact_pca", "sanger"]
    results = harness.run(rules, "spiked[n=100,samples=400]", seeds=3, epochs=1, by="error")
    assert results.runs.groupby("algorithm", sort=False).whole_table.all().tolist() == [
        True,
        False,
        True,
        False,
    ]
    text = flat(printed(reports.print_ranking, results))
    assert re.match(r"Among online rules, by error on \S+ incremental_pca\[batch_size=10\] wins", text)
    assert "Bold and * are also given among the online rules alone" in text
    assert "the batch of incremental_pca was the whole table" in text and "exact_pca is given all" in text


def test_a_data_profile_counts_evaluations_for_each_dimension():
    rows = [
        row
        for n in (1, 9)
        for row in seeds("a", [100] * 2, one_shot=True, family="objective", rows=1, n=n, problem=f"p{n}")
    ]
    x, y = drawn(simulate(rows))["data profile objective samples"][0].lines[0][:2]
    np.testing.assert_array_equal(y, (x >= 100 / 10) / 2 + (x >= 100 / 2) / 2)


def test_an_exact_baseline_flattens_no_figure():
    results = simulate(noisy("a", 1e3) + noisy("b", 1e4) + seeds("exact", [500] * 5, one_shot=True))
    for table, column in ((results.curves, "error"), (results.components, "weight_error")):
        table.loc[table.algorithm == "exact", column] = 1e-30
    figures = drawn(results)
    for name in ("convergence digits samples", "components digits"):
        chart = figures[name][0]
        assert 1e-8 < chart.y.span()[0] < 1e-5 and [text.text for text in chart.texts] == ["↓ 1e-14  "]


def test_numbers_with_units():
    assert [measured(x, "seconds") for x in (2.05e-4, 0.9999, 75, np.nan)] == ["205 μs", "1 s", "75 s", "–"]
    assert [rounded_up(x) for x in (1.0801, 1.08, 1.0001, 2341)] == ["1.09", "1.08", "1.01", "2,350"]
