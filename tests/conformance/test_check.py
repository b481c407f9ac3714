"""Each planted fault is caught by its own check and no other, and the built-in rules have none."""

from pathlib import Path

import pytest

import harness
from algorithms import rules
from algorithms.sources import is_own
from harness.conformance import check

PLUGIN = Path(__file__).with_name("planted.py")
FAULTS = {
    "empty": ("running", "no method advance"),
    "unseeded": ("repeatability", "setup.seed"),
    "leaks": ("repeatability", "not in globals"),
    "random_at_import": ("repeatability", "when the file is imported"),
    "once_a_call": ("checkpoints", "Many short calls"),
    "forgets_momentum": ("checkpoints", "Many short calls"),
    "read_out_writes": ("checkpoints", "Reading the rule out"),
    "keeps_a_view": ("checkpoints", "keeps a view"),
    "writes_x": ("inputs", "writes to X,"),
    "writes_t": ("inputs", "writes to T,"),
    "never_learns": ("learning", "in place"),
    "returns_the_change": ("learning", "returns the new weights"),
    "sound[rate=5]": ("learning", "diverged"),
    "compiles": ("compilation", "Define each kernel once"),
    "miscounts[share=1.03]": ("flops", "420.0 measured, 432.6 declared (+3.0%)"),
    "miscounts[share=0.97]": ("flops", "(-3.0%)"),
    "miscounts_at_some_sizes": ("flops", "(-75.0%)"),
}
BREAKAGES = {"raises": "KeyError", "exits": "SystemExit", "crashes": "Segmentation fault"}
SOUND = ["sound", "miscounts[share=1.015]", "uncounted", "subspace_in_numpy", "small_lion"]


@pytest.fixture(scope="module", autouse=True)
def planted():
    names = harness.load_plugin(PLUGIN)
    yield
    rules.forget(rules[names[0]].__module__)


@pytest.fixture(scope="module")
def found(planted):
    return check([*FAULTS, *SOUND, *BREAKAGES])


def messages(findings, spec, status):
    return {each.check: each.message for each in findings if (each.algorithm, each.status) == (spec, status)}


def place_of(marker):
    lines = PLUGIN.read_text(encoding="utf-8").splitlines()
    return f"planted.py, line {next(i for i, line in enumerate(lines, 1) if line.endswith(f'# {marker}'))}"


@pytest.mark.parametrize("spec", FAULTS)
@pytest.mark.slow
def test_a_fault_fails_its_own_check_alone(found, spec):
    name, words = FAULTS[spec]
    failures = messages(found, spec, "failed")
    assert list(failures) == [name]
    assert words in failures[name]


@pytest.mark.parametrize("spec", BREAKAGES)
def test_a_rule_that_breaks_fails_once_with_its_line(found, spec):
    (message,) = messages(found, spec, "failed").values()
    assert BREAKAGES[spec] in message
    assert place_of(spec) in message


def test_sound_rules_pass_and_are_told_what_could_not_be_checked(found):
    assert not any(messages(found, spec, "failed") for spec in SOUND)
    assert len(messages(found, "sound", "passed")) == 9
    assert "learning" in messages(found, "small_lion", "passed")
    assert "420.0 measured" in messages(found, "uncounted", "note")["flops"]
    notes = messages(found, "subspace_in_numpy", "note")
    assert "NumPy does arithmetic" in notes["flops"]
    assert "ordered = False" in notes["learning"]


@pytest.mark.slow
def test_the_command_ends_a_hang_and_exits_1(learnbench_process):
    shown = learnbench_process("check", "--plugin", PLUGIN, "-a", "hangs", "--timeout", "1", status=1)
    text = " ".join(shown.split())
    assert "time-out of 1 s" in text
    assert place_of("hangs") in text


def test_bad_input_is_refused(learnbench, tmp_path):
    assert "Did you mean 'sanger'" in learnbench("check", "-a", "snager", status=2)
    (tmp_path / "empty.py").touch()
    with pytest.raises(ValueError, match="register no rule"):
        check(plugins=tmp_path / "empty.py")
    with pytest.raises(ValueError, match="timeout must be greater than 0"):
        check("sanger", timeout=0)


@pytest.mark.slow
def test_all_built_in_rules_pass():
    names = [name for name, cls in rules.items() if is_own(cls.__module__)]
    names.append("oja[spare=2,warm_start=20]")
    findings = check(names)
    assert [each for each in findings if each.status == "failed"] == []
    counted = {each.algorithm for each in findings if (each.check, each.status) == ("flops", "passed")}
    assert counted == {name for name in names if not rules[name.partition("[")[0]].baseline}
    assert set(messages(findings, "exact_pca", "skipped")) == {"checkpoints", "flops", "speed"}
