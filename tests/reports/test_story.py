"""The opening, the verdicts, the tables and the figures say the same thing."""

import re

import numpy as np
import pytest
from scipy.stats import gmean

from harness import reports, statistics
from harness.reports.advice import advice
from harness.reports.means import mean_and_spread, mean_tables
from harness.reports.overview import Overview
from harness.reports.text import quantity
from tests.reports.test_held_out import flat
from tests.reports.test_report import drawn
from tests.statistics.simulated import noisy, seeds, simulate


def grid(count, **costs):
    return simulate(
        [
            row
            for k in range(count)
            for rule, cost in costs.items()
            for row in noisy(rule, cost, problem=f"p{k}")
        ]
    )


def test_fifty_problems_give_one_table(printed):
    results = grid(50, slow=8e3, fast=2e3, never=1e9)
    text = printed(reports.print_ranking, results)
    assert text.startswith("Use fast: over 50 problems") and len(text.splitlines()) < 20
    assert re.findall(r"(\w+) +(\d+)/50 +(\d)", text) == [
        ("fast", "50", "1"),
        ("slow", "50", "2"),
        ("never", "0", "3"),
    ]
    costs = results.runs.groupby("algorithm").samples_to_target.agg(gmean)
    found = statistics.overall(results).set_index("algorithm").samples
    assert found.tolist() == pytest.approx([1, costs["slow"] / costs["fast"], np.nan], nan_ok=True)


def test_a_rule_is_not_advised_for_the_problems_that_it_skipped():
    rows = noisy("narrow", 1e3, problem="a") + [
        row for name in "abc" for row in noisy("wide", 1e4, problem=name)
    ]
    (text,) = advice(Overview(simulate(rows + noisy("poor", 5e4, problem="b"))))
    assert "Use narrow" not in text and "narrow ranks higher on the 1 problem that it ran on" in text


@pytest.mark.parametrize(
    ("rows", "opening", "verdict"),
    [
        (
            noisy("a", 1e3) + noisy("b", 4e3),
            "Use a: it wins",
            r"a wins: [\d.]+× \(.*\) fewer samples than b; p<",
        ),
        (noisy("a", 1e3, 60) + noisy("b", 1e3, 60), "Use either of", "are equal, within 10%"),
        (
            noisy("a", 1e3, spread=0.6) + noisy("b", 1e3, spread=0.6),
            "No rule is clearly best",
            r"undecided between . and .: .* About [\d,]+ seeds would settle it",
        ),
        (
            seeds("a", [1e3] * 5) + seeds("b", [4e3] * 5),
            "Use a",
            r"a wins: [\d.]+× fewer samples than b; the same on every seed\.$",
        ),
    ],
)
def test_each_kind_of_verdict(rows, opening, verdict):
    overview = Overview(simulate(rows))
    assert advice(overview)[0].startswith(opening)
    assert re.search(verdict, str(overview.cost_verdicts.samples[0]))


@pytest.mark.parametrize("seed", range(4))
def test_order_figure_interval_and_verdict_agree(seed):
    rng = np.random.default_rng(seed)
    scale = 1e3 if seed % 2 else 1e7  # which no rule reaches
    overview = Overview(
        simulate(
            [
                row
                for k, rule in enumerate("abcd")
                for row in seeds(rule, scale * rng.lognormal(k * seed / 2, 0.5, 6))
            ]
        )
    )
    figure = overview.board["samples" if seed % 2 else "final error"].dropna()
    assert (
        figure.is_monotonic_increasing and overview.overall.algorithm.tolist() == overview.board.rule.tolist()
    )
    verdict = overview.cost_verdicts.samples[0]
    assert re.search(r"\b[abcd]\b", verdict.headline)[0] == overview.board.rule.iloc[0]
    assert (float(re.search(r"\(([\d.]+) to", verdict.evidence)[1]) > 1) == verdict.clear


def test_an_exact_baseline_flattens_no_figure_and_rings_are_the_tables_values():
    results = simulate(noisy("a", 1e3) + noisy("b", 1e4) + seeds("exact", [500] * 5, one_shot=True))
    for table, column in ((results.curves, "error"), (results.components, "weight_error")):
        table.loc[table.algorithm == "exact", column] = 1e-30
    figures = drawn(results)
    for name in ("convergence digits samples", "components digits"):
        (axes,) = figures[name][0].axes
        assert 1e-8 < axes.get_ylim()[0] < 1e-5 and [text.get_text() for text in axes.texts] == ["↓ 1e-14"]
    rings = figures["convergence digits samples"][0].axes[0].collections[-1].get_offsets()
    costs = results.runs.groupby("algorithm").samples_to_target.agg(gmean).sort_values()
    np.testing.assert_allclose(rings, np.column_stack([costs, [1e-3] * 3]))


def test_a_papers_table_has_means_spreads_and_units_and_nothing_infinite(printed):
    results = simulate(
        noisy("b", 2e3) + noisy("a", 1e9) + noisy("net", 1e9, problem="hard", family="network")
    )
    pca, networks = (table.frame for table in mean_tables(Overview(results)))
    spent = results.runs.query("algorithm == 'b'").samples_to_target
    assert pca.iloc[0].tolist()[1:6] == ["a", "0/5", "–", "–", "–"]
    assert pca.iloc[1].tolist()[3:6] == [
        f"{spent.mean():,.0f} ± {spent.std():.0f}",
        f"{spent.mean() / 1e3:.2f} ± {spent.std() / 1e3:.2f} Mflop",
        f"{spent.mean() / 1e3:.2f} ± {spent.std() / 1e3:.2f} ms",
    ]
    assert list(networks) == ["problem", "rule", "reached", "final training loss"]
    assert "∞" not in flat(printed(reports.print_ranking, results)) + reports.notebook_html(results)


def test_numbers_with_units():
    assert [quantity(x, "seconds") for x in (2.05e-4, 0.9999, 75, np.nan)] == ["205 μs", "1 s", "75 s", "–"]
    assert mean_and_spread(1.2e-5, 3.1e-6) == "(1.20 ± 0.31)e-5"
    assert mean_and_spread(-0.4444, np.nan) == "-0.444" and mean_and_spread(0, 0) == "0.00 ± 0.00"
