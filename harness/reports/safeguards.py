"""Saying where the safeguards changed a rule's weights or state."""

from collections.abc import Iterable

import pandas as pd

from harness.reports.text import joined

_ACTIONS = {"restarts": "restarted", "rotations": "rotated", "orthonormalisations": "orthonormalised"}
"""What each diagnostic of a rule with safeguards counts."""


def safeguards_sentence(runs: pd.DataFrame, order: Iterable[str]) -> str:
    """What they did to which rules in these runs, or nothing. Rules are named in that order."""
    guarded, rules, clauses = runs[runs.safeguards], list(order), []
    for column, verb in _ACTIONS.items():
        if column in guarded and (changed := set(guarded.algorithm[guarded[column] > 0])):
            clauses.append(f"{verb} {joined(rule for rule in rules if rule in changed)}")
    return f"Safeguards {'; '.join(clauses)}." if clauses else ""
