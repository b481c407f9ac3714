"""`learnbench new` writes short rules that conform and learn."""

import shlex

import pytest

import harness
from algorithms import rules
from harness.conformance import check
from harness.families.templates import write_rule

NAMES = {
    "pca": "fresh_pca",
    "Blockwise": "fresh_blocks",
    "network": "fresh_network",
    "PerLayer": "fresh_layers",
    "per_batch": "fresh_batch",
}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rules")
    paths = {family: folder / f"{name}.py" for family, name in NAMES.items()}
    for family, path in paths.items():
        assert [write_rule(family, path)] == harness.load_plugin(path) == [NAMES[family]]
    yield paths
    for name in NAMES.values():
        rules.forget(rules[name].__module__)


@pytest.mark.parametrize("family", NAMES)
def test_the_rule_is_short_and_can_be_tuned(files, family):
    lines = map(str.strip, files[family].read_text(encoding="utf-8").splitlines())
    assert len([line for line in lines if line and not line.startswith(("#", '"""', "from "))]) <= 15
    rule, (name, rival) = (
        rules[NAMES[family]](),
        ("gain", "sanger") if family in ("pca", "Blockwise") else ("rate", "adam"),
    )
    low, high = rule.search_space()[name]
    assert low < getattr(rule, name) < high
    assert rule.search_space().keys() >= rules[rival]().search_space().keys()


@pytest.mark.slow
def test_the_rules_pass_every_check(files):
    findings = [each for each in check(NAMES.values()) if (each.check, each.status) != ("speed", "skipped")]
    assert len(findings) >= 16
    assert [each for each in findings if each.status != "passed"] == []


@pytest.mark.slow
def test_the_rules_learn_unscaled_and_ill_conditioned_problems(files):
    problems = ["digits", "wine", "breast_cancer", "spiked", "teacher", "diabetes", "digits_classify"]
    runs = harness.run(NAMES.values(), problems, seeds=1, checkpoints=2).runs
    errors = runs.groupby("problem").error.max(skipna=False)
    limits = dict.fromkeys(problems, 0.1) | {"diabetes": 0.3, "wine": 0.25}  # a Hebbian step is slow on wine
    assert {name: errors[name] for name in problems if not errors[name] < limits[name]} == {}


@pytest.mark.slow
def test_the_command_prints_what_to_run_next(learnbench):
    checking, running = map(shlex.split, learnbench("new", "network", "my rules/mine.py").splitlines()[1:])
    assert checking == ["learnbench", "check", "--plugin", "my rules/mine.py"]
    assert "mine" in learnbench(*running[1:], "--seeds=1", "--epochs=1", "--no-report")


def test_a_file_is_never_overwritten(learnbench, write):
    file = write("mine.py", "precious")
    assert "already exists" in learnbench("new", "pca", "mine.py", status=2)
    assert file.read_text() == "precious"


@pytest.mark.parametrize(
    ("family", "file", "words"),
    [
        ("pcb", "mine.py", "Did you mean 'pca'"),
        ("pca", "sanger.py", "already taken"),
        ("pca", "my-rule.py", "cannot name a rule"),
        ("pca", "2nd.py", "cannot name a rule"),
        ("pca", "class.py", "cannot name a rule"),
        ("pca", "mine.txt", "cannot name a rule"),
        ("pca", "numpy.py", "would hide the module"),
        ("pca", "wave.py", "would hide the module"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_written(tmp_path, family, file, words):
    with pytest.raises(ValueError, match=words):
        write_rule(family, tmp_path / file)
    assert not list(tmp_path.iterdir())
