import re

import pytest

from algorithms import rules
from algorithms.parameters import format_value
from harness import specs
from harness.families.contract import problems


def canonical(spec, registry=rules):
    return [entry.spec for entry in specs.expand(spec, registry)]


def test_a_canonical_spec_is_sorted_and_omits_defaults():
    assert canonical(" sgd[ rate = 1e-2, momentum=0, batch_size=4.0 ] ") == ["sgd[batch_size=4,rate=0.01]"]
    assert canonical("sgd[]") == ["sgd"]
    assert canonical(["sine[hidden=(3,)]", "sine[hidden=3]"], problems) == ["sine[hidden=3]"]


def test_words_with_hyphens_need_no_quotes():
    values = {"method": ["L-BFGS-B", "trust-ncg", "in-2"], "rate": 1e-3, "low": -2, "pair": ("a-b", None)}
    assert specs.parse("s[method=[L-BFGS-B,trust-ncg,in-2],rate=1e-3,low=-2,pair=(a-b,none)]")[1] == values
    assert specs.parse("s[method='L-BFGS-B']") == specs.parse("s[method = L-BFGS-B]")
    assert format_value("L-BFGS-B") == "L-BFGS-B"


@pytest.mark.parametrize(
    "value",
    ["lambda", "none", "True", "a-", "1-b", "a b", "it's", "'\"\\", "x=y]", "é-ü", "", ("a", "b-c"), 1e-30],
)
def test_a_value_is_read_as_it_was_written(value):
    assert specs.parse(f"s[key={format_value(value)},next=word]")[1] == {"key": value, "next": "word"}


def test_lists_make_a_grid_and_parentheses_one_value():
    found = canonical("sine[hidden=[2,(8,8)],standardize=[true,false]]", problems)
    assert found == [
        "sine[hidden=2]",
        "sine[hidden=2,standardize=False]",
        "sine[hidden=(8,8)]",
        "sine[hidden=(8,8),standardize=False]",
    ]
    assert canonical(found, problems) == found


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("snager", "Did you mean 'sanger'?"),
        ("Sanger", "Did you mean 'sanger'?"),
        ("sanger[rat=0.1]", "Did you mean 'rate'?"),
        ("sanger[rate=-1]", "rate must be greater than 0, not -1"),
        ("sanger[rate=nan]", "rate must be a finite number"),
        ("sanger[rate=1e999]", "rate must be a finite number"),
        ("sanger[rate=true]", "rate must be a finite number"),
        ("sgd[batch_size=1.5]", "must be a whole number"),
        ("scg[variant=workshet]", "Did you mean 'worksheet'?"),
        ("sanger[rate=0.1", "Cannot read the spec"),
        ("sanger[0.1]", "Cannot read the spec"),
        ("sanger[rate=1,rate=2]", "Cannot read the spec"),
        ("sanger[rate=1)(gain=2]", "Cannot read the spec"),
        ("sanger[rate=print(1)]", "Cannot read the spec"),
        ("sanger[rate={[1]:2}]", "Cannot read the spec"),
        pytest.param(f"sgd[batch_size={10**400}]", "must be a whole number", id="huge"),
        ("sanger[rate=[]]", "has 0 points"),
        pytest.param(
            f"sanger[rate={list(range(1, 200))},decay={list(range(1, 200))}]", "39,601 points", id="vast"
        ),
    ],
)
def test_a_bad_spec_names_its_cause(spec, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        specs.expand(spec, rules)


def test_more_components_than_columns_is_refused_before_any_run():
    with pytest.raises(ValueError, match="components is 14, but the data have 13 columns"):
        specs.expand("wine[components=14]", problems)
