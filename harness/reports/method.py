"""The report's account of its rules and its statistics."""

from collections.abc import Mapping

import pandas as pd

from harness.columns import LOOKS
from harness.reports.labels import with_steps
from harness.reports.overview import Overview
from harness.reports.text import joined, listed, number
from harness.statistics.attainment import MISS, ROUNDING, checkpoint_spacing
from harness.statistics.contest import RELIABLE, RISK
from harness.statistics.fields import CLOCK, DRIFT

_STATISTICS = [
    "A run reaches a target at the first checkpoint from which its error stays at or under it until half as "
    "many samples again are spent, or the rule has finished. A run that never does, or breaks down, is "
    f"charged {MISS} budgets, or {MISS} times the dearest success on the problem if that is more. By a final "
    f"measure it is charged the problem's worst. Errors under {ROUNDING:g} are equal, or under a hundredth "
    "of the target if that is less.",
    "Rules are ranked by their means over seeds, which are geometric if all values are positive and lower is "
    f"better. A rule that succeeds less than {RELIABLE:.0%} as often as the most reliable has no mean.",
    "The leader is compared with each rival by Student's t, paired on the seeds that both ran, and with one "
    f"that has no mean by Fisher's test too. It wins if it beats them all at p < {RISK}. Otherwise the bound "
    "and the rules that may be best come from Hsu's multiple comparisons with the best, with that risk "
    f"shared among the rivals. Automatic seeds also share it among looks at {listed(LOOKS)} seeds. "
    "All of this takes a rule that never failed to be one that never does.",
    f"A lead in seconds must exceed {CLOCK:.0%} and the cost of the harness's calls, and a further "
    f"{DRIFT:.0%} between commands. On seconds, or under a budget in seconds, rules are compared only within "
    "a machine, and one with a disturbed run neither beats nor equals another.",
]
_SAFEGUARDS = {"restarts": "restarted", "rotations": "rotated", "orthonormalisations": "orthonormalised"}
"""What each diagnostic of a rule with safeguards counts."""


def safeguarded(runs: pd.DataFrame) -> pd.DataFrame:
    """The runs whose weights or state the safeguards changed."""
    return runs[runs.safeguards & runs.filter(_SAFEGUARDS).gt(0).any(axis=1)]


def rules_paragraph(runs: pd.DataFrame, labels: Mapping[str, str]) -> str:
    """What each rule ran with, whatever it is called in these labelled runs."""
    specs, sentences, acted = {label: spec for spec, label in labels.items()}, [], safeguarded(runs)
    columns = ["schedule", "safeguards", "algorithm_defaults"]  # which failed runs may lack
    for label, rule in runs.groupby("algorithm", sort=False)[columns].max().iterrows():
        settings = []
        if steps := rule["schedule"]:
            settings += [f"{steps} steps", "safeguards" if rule["safeguards"] else "no safeguards"]
        if defaults := rule["algorithm_defaults"]:
            settings.append(f"the defaults {defaults.replace(',', ', ')}")
        subject = label if label == with_steps(specs[label], steps) else f"{label} is {specs[label]}, which"
        sentences.append(f"{subject} ran with {joined(settings or ['no recorded schedule or safeguards'])}.")
        counts = acted[acted.algorithm == label].filter(_SAFEGUARDS)
        if verbs := [_SAFEGUARDS[name] for name in counts if counts[name].max() > 0]:
            sentences.append(f"Safeguards {joined(verbs)} it.")
    if runs.schedule.eq("cosine").any():
        sentences.append("Cosine steps depend on the budget, so their curves and costs hold for no other.")
    return " ".join(sentences)


def paragraphs(overview: Overview) -> list[str]:
    """The method, with the spacing of checkpoints that was measured."""
    found = [rules_paragraph(overview.results.runs, overview.labels), *_STATISTICS]
    if overview.targeted and len(steps := checkpoint_spacing(overview.results)["median"].dropna()):
        found.append(
            f"Checkpoints are typically {number(100 * steps.median(), 2)}% apart in samples. Unless the "
            "seeds scatter over several, a gap that this rounding could make is no lead."
        )
    return found
