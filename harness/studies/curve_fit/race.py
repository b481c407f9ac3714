"""SGD against SCG on four hidden units, as the worksheet ran them and at equal flops."""

import numpy as np
import pandas as pd

from algorithms.contract import Array
from harness.reports import Plot, Section, Table
from harness.reports.text import number
from harness.studies.curve_fit.fits import SCG_SWEEP, SHORT, Fits, scg, sine
from harness.studies.drawing import medians
from harness.studies.evidence import Claim, estimate, median, reliably, tally, verdict
from harness.studies.reading import Runs
from harness.studies.study import Findings, Measured, StudySweep

SGD, PROBLEM = "sgd[rate=0.1]", sine(4)
SGD_SWEEP = StudySweep("sgd", (SGD,), (PROBLEM,), epochs=SHORT)
FLOPS_SWEEP = StudySweep("equal-flops", (SGD, scg()), (PROBLEM,), 1500, checkpoints=tuple(range(5, 1500, 5)))


def judge_distance(claim: str, side: str, distance: Array, noise: float) -> Claim:
    """Whether the curves' distance from the sine is on that `side` of the points': "above" or "below"."""
    passed = distance > noise if side == "above" else distance < noise
    return Claim(
        claim,
        f"Distance {estimate(distance)}; {side} the points' {number(noise)} in {tally(passed)}.",
        verdict(reliably(passed)),
    )


def judge_scg_wins(claim: str, scg_error: Array, sgd_error: Array) -> Claim:
    wins = scg_error < sgd_error
    return Claim(
        claim,
        f"E is {estimate(scg_error)} against {estimate(sgd_error)}; lower in {tally(wins)}.",
        verdict(reliably(wins)),
    )


def analyse(measured: Measured) -> Findings:
    descent, conjugate = Fits(measured[SGD_SWEEP], SGD, PROBLEM), Fits(measured[SCG_SWEEP], scg(), PROBLEM)
    runs = {name: Runs(measured[FLOPS_SWEEP], rule, PROBLEM) for name, rule in (("SGD", SGD), ("SCG", scg()))}

    def within(name: str, flops: Array) -> tuple[Array, Array]:
        loss, spent = (runs[name].within(column, "flops", flops) for column in ("loss", "flops"))
        return len(descent.points) * loss, spent

    cut_short, prolonged = within("SCG", descent.flops), within("SGD", conjugate.flops)
    noise = descent.noise
    claims = [
        judge_distance(f"{SHORT} epochs of SGD do not come near the sine.", "above", descent.distance, noise),
        judge_distance(f"{SHORT} iterations of SCG fit well.", "below", conjugate.distance, noise),
        judge_scg_wins("SCG beats SGD from the same weights.", conjugate.E, descent.E),
        judge_scg_wins("Beyond the worksheet: SCG beats SGD at SGD's flops.", cut_short[0], descent.E),
        judge_scg_wins("Beyond the worksheet: SCG beats SGD at SCG's flops.", conjugate.E, prolonged[0]),
    ]
    sgd = runs["SGD"].label("SGD")
    rows = {
        f"{sgd}, {SHORT} epochs": (descent.E, descent.flops),
        "SCG, at those flops": cut_short,
        f"SCG, {SHORT} iterations": (conjugate.E, conjugate.flops),
        f"{sgd}, at those flops": prolonged,
    }
    frame = pd.DataFrame(
        [(name, median(flops), estimate(E)) for name, (E, flops) in rows.items()],
        columns=["run", "flops", "E"],
    )
    budgets = np.geomspace(1e4, 7e5, 40)
    curves = {
        runs[name].label(name): np.column_stack(
            [within(name, np.full(len(descent.E), budget))[0] for budget in budgets]
        )
        for name in runs
    }
    text = (
        "Both rules train four hidden units from the same weights, SGD with η = 0.1. An SCG iteration takes "
        "two gradients over all the points, so equal counts are not equal work. At equal flops, a rule is "
        "read at its last checkpoint within the other's flops; checkpoints are five epochs apart."
    )
    figures = [
        Plot("fit-sgd", descent.figure(sgd), f"SGD after {SHORT} epochs: a line for each seed."),
        Plot("fit-scg", conjugate.figure("SCG"), f"SCG after {SHORT} iterations."),
        Plot("equal-flops", medians(budgets, curves, "flops", "E", "x"), "Training error against flops."),
    ]
    return claims, Section("SGD against SCG", [text], [Table("sgd-against-scg", frame)], figures)
