"""A family from a plug-in alone, and measures of a problem's own, through real sweeps."""

import base64
import dataclasses
import html
import itertools
import re

import numpy as np
import pandas as pd
import pytest

import harness
from algorithms import PCARule, StreamRule, rules
from harness import reports, statistics
from harness.families.contract import problems
from harness.families.templates import write_rule
from harness.measuring.measure import measure
from harness.suites import read_suite
from tests.conformance.test_writing_a_problem import FILES


def all_words(page):
    """The text of a report and of its figures."""
    text = page.read_text(encoding="utf-8")
    images = [base64.b64decode(image).decode() for image in re.findall(r'base64,([^"]*)', text)]
    return html.unescape(re.sub(r"<[^>]*>", " ", "".join([text, *images])))


@pytest.mark.slow
def test_a_family_from_a_plugin_is_run_checked_ranked_and_reported(
    write, learnbench, learnbench_process, tmp_path
):
    write("ica.py", FILES["ica.py"])
    assert "1 of 1 passed" in learnbench("check", "--plugin", "ica.py")
    chosen = ["-a", "infomax[rate=[0.0002,0.002]]", "-p", "mixture[n=[2,3]]", "--epochs", 12]
    printed = learnbench("run", "--plugin", "ica.py", *chosen, "--out", "ica", "--no-report")
    assert re.search(r"By samples to target, infomax\S* wins", printed)

    (tmp_path / "ica.py").unlink()
    learnbench_process("report", "ica", "--name", "infomax[rate=0.0002]=Timid")
    words = all_words(tmp_path / "ica/report.html")
    expected = ("Amari error", "Independent components", "undo the mixing", "mixture[n=*]", "Timid")
    assert [phrase for phrase in expected if phrase not in words] == []
    assert not re.search("loss|subspace|PCA|network", words + printed, re.IGNORECASE)
    results = harness.load(tmp_path / "ica")
    assert results.runs.amari_error.equals(results.runs.error) and set(results.runs.family) == {"ica"}
    assert not [name for name in (*results.runs, *results.curves) if re.search("loss|subspace", name)]


class Averaging(harness.DataTask):
    def initial(self, seed):
        return np.zeros(2)

    def score(self, weights, samples, rule, seed):
        errors = {"nearness": -abs(weights - 3).sum(axis=1), "miss": abs(weights - 3).max(axis=1) / 3}
        line = np.column_stack([[0, 1], weights[-1]])
        return harness.Scores(errors, pictures={"estimate": line, "centre": np.array([[0, 3.0], [1, 3]])})


@pytest.mark.slow
def test_a_family_from_a_notebook_uses_every_part_of_the_declaration(tmp_path):
    class Cloud(harness.Problem):
        family = harness.Family(
            name="means",
            error="miss",
            other_errors=["nearness"],
            higher_is_better=["nearness"],
            target_factors=(3, 1),
            pictures=[harness.Picture("curves", "estimate", "centre", "The mean, as found.")],
            notes={"is_hasty": "These forget: {rules}."},
            rule_columns=lambda rule: {"is_hasty": rule.rate > 0.01},
            checks=lambda rule: harness.Checks([Cloud()], epochs=5),
            fit=lambda rule, X, *, scale=1: scale * X.mean(axis=0),
            template="# $name",
        )

        def build(self, rng):
            return Averaging(rng.normal(3, 0.1, (100, 2)))

    class Running(StreamRule):
        family = "means"
        rate: float = 0.1

        def advance(self, w, X):
            for x in X:
                w += self.rate * (x - w)

    results = harness.run([Running(), Running(rate=1e-3)], ["digits", Cloud(target=0.1)], seeds=3, epochs=2)
    assert results.runs.error.equals(results.runs.miss)  # though it is not scored first
    assert statistics.winners(results, by="nearness").winner.tolist() == ["Running"]
    assert sorted(set(statistics.expected_costs(results).target)) == pytest.approx([0.1, 0.3])
    words = all_words(reports.write_report(results, tmp_path))
    assert "These forget: Running[rate=0.1]." in words and "The mean, as found." in words
    assert [each for each in harness.check(Running()) if each.status == "failed"] == []
    assert harness.fit(Running(), np.ones((3, 2)), scale=2).tolist() == [2, 2]
    write_rule("means", tmp_path / "my_mean.py")
    assert (tmp_path / "my_mean.py").read_text() == "# my_mean"


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"name": "pca"}, "already taken"),
        ({"error": "seconds"}, "already a column"),
        ({"name": "a b"}, "letters"),
    ],
)
def test_a_bad_family_is_refused(fields, words):
    with pytest.raises(ValueError, match=words):

        class Bad(harness.Problem):
            family = harness.Family(**{"name": "fine", "error": "miss"} | fields)


def test_a_rule_of_no_known_family_is_refused():
    class Lost(StreamRule):
        family = "pcs"

    with pytest.raises(ValueError, match=r"There is no family 'pcs'. Did you mean 'pca'"):
        harness.check(Lost())


X = np.random.default_rng(0).normal(size=(60, 4)) * [30, 20, 10, 1] + 500


@pytest.mark.parametrize("rule", ["sanger", "oja"])
def test_a_measure_sees_the_components_that_fit_gives(rule):
    seen = []

    class Mine(harness.PCAProblem):
        def data(self, rng):
            return X

        def measures(self, fit):
            seen.append(fit)
            return {"first": fit.eigenvalues[0]}

    run = measure(rules[rule](), Mine(components=2).task(0), 0, 20, 3)
    fit = harness.fit(rule, X, components=2, epochs=20)
    np.testing.assert_allclose(abs(seen[-1].components), abs(fit.components), atol=1e-9)
    np.testing.assert_allclose(seen[-1].mean, X.mean(axis=0))
    assert run.row["first"] == run.curve("first")[-1] == pytest.approx(np.var(X @ fit.components[0]))


def test_a_measure_predicts_in_the_datas_units():
    y = 1000 + X[:, 0] ** 2

    class Mine(harness.NetworkProblem):
        def data(self, rng):
            return X, y

        def measures(self, fit):
            return {"squared": np.mean((fit.predict(X) - y) ** 2), "layers": len(fit.weights)}

    run = measure(rules["scg"](), Mine().task(0), 0, 30, 5)
    np.testing.assert_allclose(run.curve("squared"), 2 * run.curve("loss") * y.var())
    assert run.row["layers"] == 2


def test_a_measure_on_a_drifting_stream_sees_the_components_of_the_moment():
    class Still(PCARule):
        ordered = False

        def advance(self, W, X):
            pass

    class Mine(problems["drifting"]):
        def measures(self, fit):
            return {"outside": np.linalg.norm(fit.weights - fit.weights @ fit.components.T @ fit.components)}

    assert measure(Still(), Mine(period=3000).task(0), 0, 1, 3).curve("outside").max() < 1e-12


def changing_names(calls=itertools.count()):  # noqa: B008
    return {f"m{next(calls)}": 1}


@pytest.mark.parametrize(
    ("returned", "words"),
    [
        (lambda: 1.0, "must return a dict"),
        (lambda: {"seconds": 1}, "'seconds' is already a column"),
        (lambda: {"loss": 1}, "'loss' is already a column"),
        (lambda: {3: 1}, "line of text"),
        (lambda: {"m": np.ones(3)}, r"one real number, not an array of shape \(3,\)"),
        (lambda: {"m": "1"}, "one real number"),
        (lambda: {"m": None}, "one real number"),
        (lambda: {"m": 1j}, "one real number"),
        (changing_names, "only some checkpoints"),
    ],
)
def test_bad_measures_fail_clearly(returned, words):
    class Mine(problems["rosenbrock"]):
        def measures(self, fit):
            return returned()

    with pytest.raises(ValueError, match=words):
        measure(rules["scg"](), Mine().task(0), 0, 20, 3)


PLUGIN = """
    import harness
    import numpy as np
    from algorithms import Optimiser, param, register

    @harness.register("bowl")
    class Bowl(harness.ObjectiveProblem):
        def start(self, rng):
            return 1 + rng.uniform(0, 0.1, 2)

        def objective(self):
            return lambda w: (w @ w / 2, w)

        def measures(self, fit):
            fit.weights[:] = -fit.weights.sum()  # which must spoil nothing
            return {"moved": fit.weights[0]}

    @register("descent")
    class Descent(Optimiser):
        rate: float = param(0.5, search=[0.5, 0.1, 0.01])
        steps = "constant"

        def advance(self, w, objective, evaluations):
            for _ in range(evaluations):
                w -= self.rate * objective(w)[1]
"""


@pytest.mark.slow
def test_the_commands_rank_by_a_measure_and_show_names(write, learnbench, tmp_path):
    write("bowl.py", PLUGIN)
    suite = 'plugins = "bowl.py"\nalgorithms = "descent"\nproblems = "bowl"\nepochs = 20\n'
    write("suite.toml", suite + '[names]\ndescent = "Plain"')
    printed = learnbench("tune", "suite.toml", "--by", "moved", "--out", "tuned")
    assert "is descent[rate=0.01] (constant steps)" in printed and "only Plain is" in printed
    assert "By moved" in all_words(tmp_path / "tuned/report.html")
    tuned = read_suite(str(tmp_path / "tuned/tuned.toml"))
    assert (tuned.by, tuned.names) == ("moved", {"descent[rate=0.01]": "Plain"})

    learnbench(
        "run", "suite.toml", "-a", "descent", "-a", "descent[rate=0.01]", "--out", "tuned", "--no-report"
    )
    results = harness.load(tmp_path / "tuned")
    assert statistics.winners(results, by="error").winner[0] == "descent"
    learnbench("report", "tuned", "--suite", "tuned/tuned.toml", "--tables", "csv")
    (winner,) = pd.read_csv(tmp_path / "tuned/tables/winners.csv").itertuples()
    assert (winner.winner, winner.winner_label) == ("descent[rate=0.01]", "Plain")
    learnbench("report", "tuned", "--name", "bowl=The bowl", "--at", "end")
    assert harness.load(tmp_path / "tuned").names == {"descent[rate=0.01]": "Plain", "bowl": "The bowl"}
    assert "in 2 comparisons" in learnbench("compare", "tuned", "tuned", "--by", "moved")
    assert dataclasses.replace(results, by="moved")._repr_html_().count("moved") > 1


def test_an_unknown_measure_or_name_is_refused_before_the_sweep(write, tmp_path):
    plugin, out = write("bowl.py", PLUGIN), tmp_path / "out"
    for rule, problem, options, words in (
        ("descent", "bowl", {"by": "move"}, "Did you mean 'moved'"),
        ("sanger", "digits", {"by": "test_loss"}, "no measure 'test_loss'"),
        ("sanger", "digits", {"names": {"oja": "Oja"}}, "no rule or problem 'oja'"),
    ):
        with pytest.raises(ValueError, match=words):
            harness.run(rule, problem, out=out, plugins=[plugin], **options)
    assert not out.exists()
