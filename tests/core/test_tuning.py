import numpy as np
import pytest

import harness
from algorithms import Hebbian, Optimiser, param, rules
from harness import specs
from harness.families.contract import problems
from harness.sweeps.tuning import space

PLUGIN = """
    import harness
    from algorithms import Optimiser, param, register

    @harness.register("bowl")
    class Bowl(harness.ObjectiveProblem):
        epochs = 300
        def start(self, rng):
            return rng.normal(size=3)
        def objective(self):
            return lambda w: (w @ w / 2, w.copy())

    @register("descent")
    class Descent(Optimiser):
        rate: float = param(0.02, search=(0.01, 100))
        def advance(self, w, objective, evaluations):
            for _ in range(evaluations):
                w -= self.rate * objective(w)[1]

    @register("timid")
    class Timid(Descent):
        rate: float = param(0.02, search=(0.01, 0.1))

    @register("idle")
    class Idle(Descent):
        rate: float = param(0.5, search=[])
        unused: float = param(1.0, search=(1, 100))

    @harness.register("trap")
    class Trap(Bowl):
        # Five times as steep for all but the first two of tuning's seeds.
        def task(self, seed):
            self.__dict__["steep"] = 1 if seed - 2**32 < 2 else 5
            return super().task(seed)
        def objective(self):
            return lambda w, steep=self.steep: (steep * w @ w / 2, steep * w)

    @register("brittle")
    class Brittle(Descent):
        def start(self, setup):
            assert self.rate < 50, "too fast"
            return setup.weights
"""


def trials_of(rule, count):
    return space.trials_of(rule, space.search_space(rule), count)


def test_a_key_is_kept_even_at_its_default_and_a_range_goes_to_the_rules_that_it_names():
    typed = ["adam[batch_size=32]", "sgd", "sanger"]
    ranges = {"rate": (0.5, 2), "sgd.batch_size": [3, 4]}
    adam, sgd, sanger = space.search_spaces(typed, specs.expand(typed, rules), ranges).values()
    assert ("batch_size" in adam, adam["rate"], sgd["batch_size"]) == (False, (0.5, 2), [3, 4])
    assert (sanger["rate"], "gain" in sanger) == ((0.5, 2), False)
    for wrong, message in (({"batch_size": [1]}, "leaves open"), ({"rate": (0, 1)}, "greater than 0")):
        with pytest.raises(ValueError, match=message):
            space.search_spaces(typed[0], [rules["adam"]()], wrong)


def test_the_batch_size_is_searched_only_if_some_problem_has_batches():
    def searched(*named):
        return set(space.search_spaces("adam", [rules["adam"]()], {}, specs.expand(named, problems))["adam"])

    assert searched("rosenbrock", "diabetes") - searched("rosenbrock", "wine") == {"batch_size"}


@pytest.mark.slow
def test_the_command_takes_a_range_and_checkpoints(learnbench, write, tmp_path):
    chosen = ["tune", "--plugin", write("rules.py", PLUGIN), "-a", "timid", "-p", "bowl", "--no-report"]
    shown = learnbench(*chosen, "--range", "rate=0.25:4", "--trials", 4, "--checkpoints", 5, "--out", "out")
    trials = harness.load(tmp_path / "out/trials")
    assert set(trials.runs.algorithm) == {"timid", "timid[rate=0.25]", "timid[rate=1]", "timid[rate=4]"}
    assert (trials.curves.groupby(["algorithm", "seed"]).size().max(), "timid[rate=1]" in shown) == (5, True)
    assert "--range takes" in learnbench(*chosen, "--range", "rate", status=2)


@pytest.mark.slow
def test_tune_finds_the_known_best_rate_on_other_seeds_and_writes_a_suite(learnbench, write, tmp_path):
    write("rules.py", PLUGIN)
    chosen = ["--plugin", "rules.py", "-a", "descent", "-a", "timid", "-p", "bowl"]
    shown = learnbench("tune", *chosen, "--trials", 6, "--seeds", 2, "--out", "out")
    assert "descent: the best of 6 is descent[rate=1].\n" in shown  # one step reaches the bottom
    assert "timid[rate=0.1]. rate is at the upper edge" in shown
    trials, reported = harness.load(tmp_path / "out/trials").runs, harness.load(tmp_path / "out").runs
    assert trials.algorithm.str.partition("[")[0].value_counts().to_dict() == {"descent": 18, "timid": 18}
    assert not set(trials.seed) & set(reported.seed)
    assert "against rate" in (tmp_path / "out/report.html").read_text()
    learnbench("run", "out/tuned.toml", "--out", "again", "--no-report")
    assert list(harness.load(tmp_path / "again").runs.error) == list(reported.error)


@pytest.mark.slow
def test_trials_that_fail_are_named(write):
    harness.load_plugin(write("rules.py", PLUGIN))
    (note,) = harness.tune("brittle", "bowl", trials=6, seeds=2).winners.note
    assert "2 of 12 trial runs failed or timed out. The first: AssertionError: too fast" in note


@pytest.mark.parametrize("count", [2, 3, 4, 9, 16])
@pytest.mark.parametrize("name", ["sanger", "aprl", "sgd", "adam", "incremental_pca"])
def test_every_rule_with_a_range_gets_the_same_number_of_trials(name, count):
    trials = [trial.spec for trial in trials_of(rules[name](), count)]
    assert (trials[0], len(set(trials))) == (name, count)


def test_what_a_spec_fixes_is_not_searched_and_several_ranges_are_all_covered():
    class Two(Optimiser):
        a: float = param(3.0, search=(1, 100))
        b: int = param(3, search=(10, 1000))

    assert {trial.a for trial in trials_of(Two(a=7), 5)} == {7}
    trials = trials_of(Two(), 4)[1:]
    assert ({trial.a for trial in trials}, {trial.b for trial in trials}) == ({1, 10, 100}, {10, 100, 1000})
    assert {trial.rate for trial in trials_of(rules["sanger"](rate=0.1), 5)} == {0.1}


@pytest.mark.parametrize(
    ("schedule", "searched"),
    [
        ("adaptive", {"gain", "memory"}),
        ("plain", {"gain", "decay"}),
        ("constant", {"rate"}),
        ("decaying", {"rate", "decay"}),
    ],
)
def test_the_schedule_gives_every_rule_the_same_trials(schedule, searched):
    class Mine(Hebbian):
        def update(self, W, x, y, rate):
            return rate * W

    ours, mine = (
        [vars(trial) for trial in trials_of(kind(schedule=schedule), 8)] for kind in (rules["oja"], Mine)
    )
    for name in ("gain", "memory", "rate", "decay"):
        assert [trial[name] for trial in ours] == [trial[name] for trial in mine]
        assert (len({trial[name] for trial in ours}) > 1) == (name in searched)


@pytest.mark.slow
def test_ties_and_a_winner_that_fails_on_fresh_seeds_are_said(write):
    harness.load_plugin(write("rules.py", PLUGIN))
    notes = harness.tune(["idle", "descent"], "trap", trials=6, seeds=2).winners.note
    assert "5 other trials did as well" in notes[0]
    assert "edge" not in notes[0]
    assert "much worse on fresh seeds: on trap it succeeded in 0% of runs, against 100%" in notes[1]


@pytest.mark.slow
def test_a_stream_is_tuned_by_its_own_measure_beside_other_problems():
    stream, table = "drifting[n=6,spikes=2,components=2,samples=2000]", "spiked[n=6,components=2,samples=200]"
    found = harness.tune("sanger[schedule=constant]", [stream, table], trials=3, seeds=2, fresh_seeds=0)
    runs = found.results.runs
    assert len(found.trials) == 6
    on_stream = runs[runs.problem.str.startswith("drifting")]
    errors = on_stream[on_stream.ranked_by.iloc[0]].fillna(float("inf"))  # the largest rate diverges
    errors = errors.groupby(on_stream.algorithm).prod() ** 0.5
    trials = found.trials[found.trials.problem.str.startswith("drifting")].set_index("algorithm")
    assert trials.value.to_dict() == pytest.approx(errors.to_dict())


@pytest.mark.slow
def test_tuning_by_a_held_out_error_never_sees_a_test_row():
    X, y = np.arange(200.0)[:, None], np.sin(np.arange(200.0))
    problem = harness.Data(X, y, standardize=False)

    def rows_held_out(each):
        splits = each.task(0)._splits
        return {int(row) for seed in range(5) for part in splits.held_out(seed) for row in part.rows}

    assert len(tuned_on := rows_held_out(problem.for_tuning("validation_loss"))) == 32
    assert not tuned_on & rows_held_out(problem)
    own_splits = harness.Data(X, y, validation=0.2, test=0.2)
    assert (problem.for_tuning(None), own_splits.for_tuning("validation_loss")) == (problem, own_splits)

    class Fixed(harness.NetworkProblem):  # it does not say that its rows are the same for every seed
        def data(self, rng):
            return X, y

    assert rows_held_out(Fixed().for_tuning("validation_loss")) == tuned_on
    options = {"trials": 2, "seeds": 1, "epochs": 2, "names": {"diabetes": "Diabetes"}}
    found = harness.tune(["adam"], [problem, "diabetes"], by="validation_loss", **options)
    assert found.results.names == {"diabetes[nested=True]": "Diabetes"}
    assert set(found.trials.problem) == {problem.spec, "diabetes"}
    assert found.results.runs.problem.str.contains("nested=True").all()
    assert set(found.results.runs.test_rows) == {16, 35}
