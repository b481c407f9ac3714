"""Rules are shown with their steps and display names, and ranked by the measure that is asked for."""

import base64
import dataclasses
import functools
import html
import re

import numpy as np
import pandas as pd
import pytest

import harness
from harness import reports, statistics
from tests.statistics.simulated import measured, noisy, simulate

STEPS = {
    "sanger": "adaptive",
    "sanger[schedule=plain]": "plain",
    "sanger[rate=0.01]": "constant",
    "adaptive_pca[decaying=2]": "decaying",
    "adaptive_pca": "adaptive",
    "exact": "",
}


def stepped(slower=1):
    return simulate(
        [
            row
            for k, rule in enumerate(STEPS)
            for row in noisy(rule, slower * 200 * 2**k, schedule=STEPS[rule])
        ]
    )


def flat(text):
    return " ".join(text.split())


def test_a_label_says_the_steps_once():
    assert list(reports.rule_labels(stepped()).values()) == [
        "sanger (adaptive steps)",
        "sanger[schedule=plain]",
        "sanger[rate=0.01] (constant steps)",
        "adaptive_pca[decaying=2] (decaying steps)",
        "adaptive_pca (adaptive steps)",
        "exact",
    ]
    assert reports.rule_labels(simulate(noisy("old", 1e3, schedule=np.nan))) == {"old": "old"}


def test_names_are_matched_by_any_spelling_of_a_spec():
    names = {"sanger[ rate = 1e-2 ]": "GHA", "sanger": "Adaptive GHA", "exact": "SVD"}
    assert {"GHA", "Adaptive GHA", "SVD"} < set(reports.rule_labels(stepped(), names).values())


@pytest.mark.parametrize(
    ("names", "words"),
    [
        ({"sangr": "GHA"}, "Did you mean 'sanger'"),
        ({"sanger": "A", "adaptive_pca": "A"}, "both be shown"),
        ({"sanger": " "}, "must both be text"),
        (["GHA"], "must be a dict"),
    ],
)
def test_bad_names_are_refused(names, words, tmp_path):
    with pytest.raises(ValueError, match=words):
        reports.write_report(stepped(), tmp_path / "out", names=names)
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_the_method_says_what_a_named_rule_ran_with(tmp_path):
    rows = noisy("sanger", 200, schedule="adaptive", safeguards=True, algorithm_defaults="gain=1")
    results = simulate(rows + noisy("oja[rate=0.1]", 400, schedule="constant"))
    page = reports.write_report(results, tmp_path, names={"sanger": "Ours"}).read_text("utf-8")
    assert "Ours is sanger, which ran with adaptive steps, safeguards and the defaults gain=1." in page
    assert "oja[rate=0.1] (constant steps) ran with constant steps and no safeguards." in page
    assert "Ours (" not in page


@pytest.mark.slow
def test_safeguards_are_named_beside_the_verdicts_where_they_acted(tmp_path, printed):
    rows = noisy("a", 200, problem="hard", safeguards=True, restarts=1.0, rotations=0.0)
    rows += noisy("b", 400, problem="hard", safeguards=True, restarts=0.0, rotations=3.0)
    rows += noisy("cg", 800, problem="hard", restarts=9.0)  # its own restarts
    results = simulate(rows + noisy("a", 200, problem="easy", safeguards=True, restarts=0.0))
    page = reports.write_report(results, tmp_path).read_text("utf-8")
    for text in (flat(printed(reports.print_ranking, results)), page.partition("<details>")[0]):
        found = re.findall("Safeguards [^.,]*", text)
        assert found == ["Safeguards acted on 2 rules", "Safeguards acted on the leader and 1 rival"]
    assert re.findall(r"(\w) ran with[^.]*\. Safeguards (\w+) it", page) == [
        ("a", "restarted"),
        ("b", "rotated"),
    ]


@pytest.mark.slow
def test_a_name_keeps_a_default_that_tells_it_from_its_siblings(tmp_path, printed):
    rules = ["sanger[gain=[1,2]]", "sanger[rate=0.01]", "rprop"]
    problems = ["geometric[ratio=[0.5,0.6]]", "sine"]
    results = harness.run(rules, problems, seeds=1, epochs=1, checkpoints=1)
    assert set(reports.rule_labels(results).values()) == {
        "sanger[gain=1] (adaptive steps)",
        "sanger[gain=2] (adaptive steps)",
        "sanger[rate=0.01] (constant steps)",
        "rprop",
    }
    text = printed(reports.print_ranking, results)
    assert all(f"\n{name}\n" in text for name in ("geometric[ratio=0.5]", "geometric[ratio=0.6]", "sine"))
    reports.write_report(results, tmp_path, tables=["csv"])
    assert set(pd.read_csv(tmp_path / "tables/ranking.csv").problem) == set(results.runs.problem)
    assert "geometric" in set(results.runs.problem)


@pytest.mark.slow
def test_no_rule_is_shown_without_its_steps(tmp_path, printed):
    results, label = stepped(), "sanger (adaptive steps)"
    page = reports.write_report(results, tmp_path, figures=["svg"], tables=["markdown", "csv"]).read_text(
        "utf-8"
    )
    changes = statistics.changes(results, stepped(3))
    texts = [
        page,
        results._repr_html_(),
        printed(reports.print_ranking, results),
        printed(reports.print_changes, results, stepped(3), changes, 0.25),
        *(file.read_text("utf-8").replace("\\", "") for file in tmp_path.glob("*/*.[sm][vd]*")),
    ]
    for text in map(flat, texts):
        assert label in text and not re.search(r"\bsanger(?! \(adaptive steps\)|\[)", text)
    ranking = pd.read_csv(tmp_path / "tables/ranking.csv")
    assert ranking.loc[0, ["algorithm", "label"]].tolist() == ["sanger", label]
    assert pd.read_csv(tmp_path / "tables/winners.csv").winner_label[0] == label


@pytest.mark.parametrize(
    ("name", "a", "b", "verdict"),
    [
        ("miss", 1, 4, "By miss on digits, a wins: 4× lower than b"),
        ("$miss<b>$", -3, -1, "By $miss<b>$ on digits, a wins: better than b by 2"),
        ("captured_variance", 0.9, 0.5, "By captured variance on digits, a wins: better than b by 0.4"),
    ],
)
@pytest.mark.slow
def test_a_measure_decides_the_order_and_the_verdict(name, a, b, verdict, tmp_path, printed):
    results = measured(name, a=[a] * 5, b=[b] * 5)
    text = flat(printed(functools.partial(reports.print_ranking, by=name), results))
    assert verdict in text and text.index(f" a *{a} ") < text.index(f" b {b} ")
    page = reports.write_report(results, tmp_path, by=name, tables=["csv"]).read_text("utf-8")
    assert verdict in html.unescape(re.sub("<[^>]*>", "", page))
    images = "".join(base64.b64decode(image).decode() for image in re.findall(r'base64,([^"]*)', page))
    assert (
        html.unescape(images).count(f">{name.replace('_', ' ')}<") == 4
    )  # its curve, and against each price
    assert pd.read_csv(tmp_path / "tables/ranking.csv").value.tolist() == pytest.approx([a, b])


@pytest.mark.slow
def test_problems_without_the_measure_and_broken_runs_are_still_shown(tmp_path, printed):
    rows = noisy("a", 1e3, miss=1.0) + noisy("b", 1e3, status="failed") + noisy("a", 1e3, problem="bare")
    results = dataclasses.replace(simulate(rows + noisy("a", 1, problem="lost", status="failed")), by="miss")
    for text in (
        printed(reports.print_ranking, results),
        reports.write_report(results, tmp_path).read_text("utf-8"),
    ):
        assert all(words in flat(text) for words in ("no miss on bare,", "no winner", "b on 0/5"))
    broken = dataclasses.replace(simulate(noisy("a", 1, status="failed", message="it broke")), by="miss")
    assert "it broke" in printed(reports.print_ranking, broken)
    assert "it broke" in reports.write_report(broken, tmp_path).read_text("utf-8")


@pytest.mark.slow
def test_a_cost_decides_the_order(printed):
    results = simulate(noisy("a", 1e3, seconds_each=1e-3) + noisy("b", 1e4) + noisy("c", 10, flops_each=-1))
    for by, order in (("samples", "cab"), ("seconds", "cba"), ("flops", "abc")):
        text = flat(printed(functools.partial(reports.print_ranking, by=by), results))
        assert "".join(re.findall(r" (\w) 5/5", text)) == order
