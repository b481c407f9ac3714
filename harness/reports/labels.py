"""What readers see in place of a spec: a display name as given, or else the spec and the rule's steps."""

import dataclasses
import re
from collections.abc import Mapping

from harness.names import Names, beside_siblings, matched, merged, shown, specs_of
from harness.results import Results


def rule_labels(results: Results, names: Names | None = None) -> dict[str, str]:
    """Each rule's label by its spec, as in `sanger (adaptive steps)`. `names` add to the results' own."""
    rules = results.runs.drop_duplicates("algorithm").set_index("algorithm")
    labels = dict.fromkeys(rules.index, "")
    for steps, alike in rules.groupby("schedule"):  # other steps tell a rule from its siblings already
        for spec, name in beside_siblings(alike.algorithm_defaults.to_dict()).items():
            labels[spec] = with_steps(name, str(steps))
    return _distinct(labels | _named(results, names, labels))


def _named(results: Results, names: Names | None, among: Mapping[str, str]) -> dict[str, str]:
    specs = specs_of(results.runs)
    found = merged(matched(results.names, specs), matched(names or {}, specs, strict=True))
    return {spec: shown(name) for spec, name in found.items() if spec in among}


def _distinct(labels: dict[str, str]) -> dict[str, str]:
    specs: dict[str, str] = {}
    for spec, label in labels.items():
        if specs.setdefault(label, spec) != spec:
            raise ValueError(f"{specs[label]} and {spec} would both be shown as '{label}'. Rename one.")
    return labels


def problem_labels(results: Results) -> dict[str, str]:
    """Each problem's label by its spec, as in `spiked[n=64]` for `spiked` beside `spiked[n=16]`."""
    problems = results.runs.groupby("problem", sort=False).problem_defaults.max()  # old runs have none
    labels = beside_siblings(problems.to_dict())
    return _distinct(labels | _named(results, None, labels))


def with_steps(name: str, steps: str) -> str:
    """A name, with the steps that the rule ran with unless it says them."""
    is_said = re.search(rf"\b{re.escape(steps)}\b(?![=\[])", name, re.IGNORECASE) and name != steps
    return name if not steps or is_said else f"{name} ({steps} steps)"


def relabelled(results: Results, column: str, labels: Mapping[str, str]) -> Results:
    """The results with labels in place of that column's specs, for all that readers see."""
    if all(spec == label for spec, label in labels.items()):
        return results
    tables = {name: getattr(results, name) for name in ("runs", "curves", "components", "pictures")}
    changed = {
        name: table.assign(**{column: table[column].map(lambda spec: labels.get(spec, spec))})
        for name, table in tables.items()
        if len(table)
    }
    return dataclasses.replace(results, names={}, **changed)
