"""The report's account of its rules and its statistics."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from harness.columns import LOOKS
from harness.reports.labels import with_steps
from harness.reports.text import joined, listed, number
from harness.statistics.attainment import CALL_SECONDS, MISS, ROUNDING, WHOLE_CALL_SECONDS
from harness.statistics.decisions import DRIFT, EQUAL, TIME_MARGIN, WIN_LEVEL
from harness.statistics.inference import LEAST_SPREAD
from harness.statistics.means import RELIABLE

READING = (
    "Ratios are those of geometric means over seeds, with 95% intervals. A winner is better than every rival "
    f"at p < {WIN_LEVEL}, and equal rules are shown to lie within {EQUAL:.0%}. "
    "The ratio is to the nearest rival."
)
STATISTICS = [
    "A run reaches a target at the first checkpoint from which its error stays at or under it until half as "
    "many samples again are spent, or the rule has finished. A run that never does, or diverges or fails, is "
    f"charged {MISS} budgets at its rule's measured cost per sample, and no less than the dearest success on "
    "the problem. Success rates have exact binomial intervals.",
    "Rules are ranked by the geometric mean of their costs. A rule that succeeds less than "
    f"{RELIABLE:.0%} as often as the most reliable has no figure, and follows by success and then by final "
    f"error. Where no rule reaches the target, final error decides. Errors under {ROUNDING:g} are equal, "
    "or under a hundredth of the target if that is less.",
    "The leader is compared with each rival by Student's t on log costs, paired on the seeds that both ran, "
    f"with a spread of at least {LEAST_SPREAD:.0%}. Where there are misses, Barnard's test of the successes "
    "is made too, and each test has half the level. To win, the leader must beat every rival, which needs "
    "no correction for their number. Rules that every seed leaves unchanged are compared with no test.",
    f"For a rule that was given more seeds automatically, the level is divided among {len(LOOKS)} looks, "
    f"at {listed(LOOKS)} seeds, and intervals are wider to match.",
    f"To win on seconds, a rule must measure over {TIME_MARGIN:.0%} faster, and lead clearly by more than "
    f"{CALL_SECONDS * 1e6:g} µs for each checkpoint that its rival passed "
    f"({WHOLE_CALL_SECONDS * 1e6:g} µs in a run that timed out). Between runs of different "
    f"commands it must be a further {DRIFT:.0%} faster.",
    "A contest depends on time if it is on seconds, or if the budget is in seconds. In such a contest, rules "
    "are compared only within a machine, and one with a disturbed run neither beats nor equals another.",
]
FINAL = (
    "By a final measure, rules are ranked by the mean over seeds, and a run with no value is charged the "
    "problem's worst. Where all of a problem's values are positive and lower is better, the mean is "
    "geometric and ratios are tested. Otherwise differences are tested, in units of the values' median size."
)


def rules_paragraph(runs: pd.DataFrame, labels: Mapping[str, str]) -> str:
    """What each rule ran with, whatever it is called in these labelled runs."""
    specs, sentences = {label: spec for spec, label in labels.items()}, []
    columns = ["schedule", "safeguards", "algorithm_defaults"]  # which old or failed runs may lack
    for label, rule in runs.groupby("algorithm", sort=False)[columns].max().iterrows():
        settings = []
        if steps := rule["schedule"]:
            settings += [f"{steps} steps", "safeguards" if rule["safeguards"] else "no safeguards"]
        if defaults := rule["algorithm_defaults"]:
            settings.append(f"the defaults {defaults.replace(',', ', ')}")
        subject = label if label == with_steps(specs[label], steps) else f"{label} is {specs[label]}, which"
        sentences.append(f"{subject} ran with {joined(settings or ['no recorded schedule or safeguards'])}.")
    if runs.schedule.eq("cosine").any():
        sentences.append("Cosine steps depend on the budget, so their curves and costs hold for no other.")
    return " ".join(sentences)


def spacing_sentence(spacing: pd.DataFrame) -> str:
    """How finely the curves fix a cost, from `checkpoint_spacing`."""
    if spacing["median"].isna().all():
        return "No run has more than one checkpoint."
    text = f"Checkpoints are typically {number(100 * spacing['median'].median(), 2)}% apart in samples"
    at_target = spacing.at_target.dropna()
    if np.isfinite(at_target).any():
        widest = at_target[np.isfinite(at_target)].max()
        text += f", and up to {number(100 * widest, 2)}% where a rule typically meets its target"
    text += "; a difference that this rounding could make is never called clear."
    if np.isinf(at_target).any():
        text += " Where a target is met at the first checkpoint, the cost shown is only an upper bound."
    return text


def paragraphs(spacing: pd.DataFrame) -> list[str]:
    """The method, with the spacing that was measured."""
    brackets = (
        "A cost to target is known only between two checkpoints, and the later one is recorded. Tests use "
        "the middle of that step, and unless the seeds scatter over several steps, the interval is widened "
        "to hold all that the steps allow. "
    )
    return [*STATISTICS, brackets + spacing_sentence(spacing)]
