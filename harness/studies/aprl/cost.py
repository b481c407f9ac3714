"""The cost of a sample while the m-th component is learned, under APRL, Sanger and Földiák."""

import numpy as np
import pandas as pd

from algorithms.contract import Array
from harness.reports import Plot, Section, Table, rule_styles
from harness.studies.drawing import medians
from harness.studies.evidence import Claim, estimate, median, reliably, tally, verdict
from harness.studies.reading import Runs
from harness.studies.study import Findings, Measured, StudySweep

N, SAMPLES, SIZES = 64, 500, (2, 4, 8, 16, 32)
RULES = {
    "APRL": "aprl[rate=0.001,epochs_per_unit=1,keep_outputs=false]",
    "Sanger": "sanger[rate=0.001]",
    "Földiák": "foldiak[rate=0.001]",
}
PROBLEMS = {m: f"spiked[n={N},samples={SAMPLES},components={m}]" for m in SIZES}
SWEEP = StudySweep(
    "cost", tuple(RULES.values()), tuple(PROBLEMS.values()), max(SIZES), (*SIZES, *(m - 1 for m in SIZES))
)

_m = np.array(SIZES)
FORMULAS = {
    "APRL": ("2(m+n−1)", 2 * (_m + N - 1)),
    "Sanger": ("(m+1)n", (_m + 1) * N),
    "Földiák": ("mn", _m * N),
}
FROZEN_FLOPS = 2 * (_m - 1) * N
"""Of y = Px, which the article leaves out."""
ORDER_OF_MAGNITUDE = 10
_IF_FREE = "if the frozen outputs y = Px are free"


def judge_order(aprl: Array, foldiak: Array) -> Claim:
    """From flops, as seeds × sizes. A cost of O(n) grows more slowly than √m."""
    counted, without, rival = (flops[:, -1] / flops[:, 0] for flops in (aprl, aprl - FROZEN_FLOPS, foldiak))
    limit = np.sqrt(SIZES[-1] / SIZES[0])
    return Claim(
        "One more component costs APRL O(n) a sample, and Földiák O(mn).",
        f"From m = {SIZES[0]} to {SIZES[-1]}, APRL's flops grow {median(counted)} times, or "
        f"{median(without)} times without y = Px. Földiák's grow {median(rival)} times. O(n) is taken as "
        f"under {limit:g}.",
        verdict(
            reliably((counted < limit) & (rival > limit)),
            reliably((without < limit) & (rival > limit)),
            _IF_FREE,
        ),
    )


def judge_saving(aprl: Array, sanger: Array) -> Claim:
    """From flops, as seeds × sizes."""
    counted, without = (sanger[:, -1] / flops[:, -1] for flops in (aprl, aprl - FROZEN_FLOPS))
    return Claim(
        "APRL needs an order of magnitude less work than Sanger.",
        f"At m = {SIZES[-1]}, Sanger takes {median(counted, 0)} times APRL's flops, or {median(without, 0)} "
        "times without y = Px.",
        verdict(reliably(counted >= ORDER_OF_MAGNITUDE), reliably(without >= ORDER_OF_MAGNITUDE), _IF_FREE),
    )


def judge_time(aprl: Array, sanger: Array, foldiak: Array, is_disturbed: bool = False) -> Claim:
    """From times, as seeds × sizes."""
    claim = "Beyond the article: One more component takes APRL less time a sample than either."
    if is_disturbed:
        return Claim(claim, "The machine was busy; repeat the command when it is quiet.", "unclear")
    faster = aprl < np.minimum(sanger, foldiak)
    ratios = [estimate(rival[:, -1] / aprl[:, -1], 0) for rival in (sanger, foldiak)]
    return Claim(
        claim,
        f"At m = {SIZES[-1]}, Sanger takes {ratios[0]} times as long and Földiák {ratios[1]}. APRL is "
        f"fastest there in {tally(faster[:, -1])}, and at every m in {tally(faster.all(axis=1))}.",
        verdict(reliably(faster.all(axis=1)), reliably(faster[:, -1]), "for many components"),
    )


def analyse(measured: Measured) -> Findings:
    def per_sample(rule: str, cost: str) -> Array:
        """In the m-th sweep, which APRL spends on its m-th unit."""
        ends = [Runs(measured[SWEEP], rule, PROBLEMS[m]).at(cost, [m - 1, m]) for m in SIZES]
        return np.hstack(list(np.diff(ends))) / SAMPLES

    runs = {name: Runs(measured[SWEEP], rule, PROBLEMS[SIZES[0]]) for name, rule in RULES.items()}
    flops = {name: per_sample(rule, "flops") for name, rule in RULES.items()}
    times = {name: 1e9 * per_sample(rule, "seconds") for name, rule in RULES.items()}
    claims = [
        judge_order(flops["APRL"], flops["Földiák"]),
        judge_saving(flops["APRL"], flops["Sanger"]),
        judge_time(times["APRL"], times["Sanger"], times["Földiák"], measured[SWEEP].runs.busy.any()),
    ]
    frame = pd.DataFrame(
        {
            "rule": name,
            "steps": runs[name].steps,
            "m": m,
            "article's formula": formula,
            "its multiplications": counts[place],
            "flops": median(flops[name][:, place]),
            "nanoseconds": estimate(times[name][:, place]),
        }
        for name, (formula, counts) in FORMULAS.items()
        for place, m in enumerate(SIZES)
    )
    text = (
        f"Each rule learns m components of {N} inputs at a constant rate, and the cost is that of a sample "
        f"in its m-th sweep of {SAMPLES}. APRL then trains only unit m, while the others update all m rows. "
        "The article's formulas count only the multiplications that update the m-th row, for Sanger too, so "
        "updating all Sanger's rows favours APRL. It gives Földiák's only as O(mn). Flops count additions "
        "too, and all that the code does: for APRL, that includes the 2(m−1)n flops of the frozen outputs y "
        "= Px, as on a stream. On a finite data set aprl keeps them from sweep to sweep, unless told not to."
    )
    labels = {name: each.label(name) for name, each in runs.items()}
    series, times = ({labels[name]: own[name] for name in own} for own in (flops, times))
    styles = {label: {**style, "linestyle": "-"} for label, style in rule_styles(series).items()}
    for name, (formula, counts) in FORMULAS.items():
        series[formula] = counts[None].astype(float)
        styles[formula] = {"color": styles[labels[name]]["color"], "linestyle": ":"}
    figures = [
        Plot(
            "cost-flops",
            medians(SIZES, series, "m", "flops a sample", "xy", styles),
            "Measured flops, and dotted, the article's multiplications.",
        ),
        Plot("cost-time", medians(SIZES, times, "m", "nanoseconds a sample", "xy", styles), "Measured time."),
    ]
    return claims, Section("The cost of one more component", [text], [Table("cost", frame)], figures)
