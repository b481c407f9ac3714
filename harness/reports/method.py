"""The report's account of its statistics."""

import numpy as np
import pandas as pd

from harness.reports.text import number
from harness.statistics.attainment import ROUNDING
from harness.statistics.inference import LEAST_SPREAD
from harness.statistics.standing import ALL_PAIRS, TIME_MARGIN

READING = (
    "Ratios are geometric means over paired seeds, with 95% intervals. A winner is clearly better than every "
    "rival, at p < 0.05 after Holm's correction; the ratio is to the nearest one."
)
STATISTICS = [
    "A run reaches a target at the first checkpoint from which its error stays at or under it. A run that "
    "never does, or diverges, fails or times out, is charged its whole budget, at its rule's measured cost "
    "per sample. The expected cost is all that was spent or charged, divided by the successes. Success "
    "rates have exact binomial intervals.",
    "Rules are ranked by success rate, then by expected cost. Those that never reach the target follow, "
    f"by the share of runs that finished and then by final error. Errors under {ROUNDING:g} count as equal.",
    "Two rules are compared on the seeds that both ran, by Student's t on the log of their ratio, whose "
    f"spread is taken to be at least {LEAST_SPREAD:.0%}. A miss never counts as cheaper than the run that "
    "it is paired with. Where there are misses, an exact test of the success counts is made too, and the "
    f"smaller p-value is doubled. A rule must be clearly over {TIME_MARGIN:.0%} faster to win on seconds. "
    "Intervals are not corrected for the number of comparisons.",
    "Holm's correction covers all pairs of rules for one problem and one cost, so it allows for picking out "
    "the best. Pairs with a rule that never succeeds are corrected apart, and a winner need beat such a rule "
    f"only at the uncorrected level. With over {ALL_PAIRS} rules, only the leader's pairs are tested, under "
    "the correction for all.",
]
FINAL = (
    "By a final measure, rules are ranked by the share of runs that have a value, then by the mean over "
    "seeds, and a run with none is charged the problem's worst. Where all of a problem's values are positive "
    "and lower is better, the mean is geometric and ratios are tested. Otherwise differences are tested, "
    f"whose spread is taken to be at least {LEAST_SPREAD:.0%} of the values' median size."
)


def spacing_sentence(spacing: pd.DataFrame) -> str:
    """How finely the curves fix a cost, from `checkpoint_spacing`."""
    if spacing["median"].isna().all():
        return "No run has more than one checkpoint."
    text = f"Checkpoints are typically {number(100 * spacing['median'].median(), 2)}% apart in samples"
    at_target = spacing.at_target.dropna()
    if np.isfinite(at_target).any():
        widest = at_target[np.isfinite(at_target)].max()
        text += f", and up to {number(100 * widest, 2)}% where a rule typically meets its target"
    text += "; a difference within that step is never called clear."
    if np.isinf(at_target).any():
        text += " Where a target is met at the first checkpoint, the cost shown is only an upper bound."
    return text


def paragraphs(spacing: pd.DataFrame) -> list[str]:
    """The method, with the spacing that was measured."""
    brackets = (
        "A cost to target is known only between two checkpoints, and the later one is recorded. Tests use "
        "the middle of that step, and every interval is widened to hold all that the steps allow. "
    )
    return [*STATISTICS, brackets + spacing_sentence(spacing)]
