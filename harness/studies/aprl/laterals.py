"""How the second unit's lateral weight ω falls, beside two predictions of its rate."""

import numpy as np
import pandas as pd

from algorithms.contract import Array
from harness.reports import Plot, Section, Table
from harness.reports.text import number
from harness.studies.aprl.samples import M, gaussian
from harness.studies.drawing import PREDICTIONS, medians
from harness.studies.evidence import Claim, estimate, median, reliably, tally, verdict
from harness.studies.reading import Runs
from harness.studies.study import Findings, Measured, StudySweep

TURN, WATCHED, READ_AT = 300, 75, 10
"""A unit's sweeps, those of the second unit that are recorded, and the one whose rate is measured."""
ZERO, TOLERANCE = 1e-6, 0.1
"""The |ω| that counts as zero, and the share by which a prediction may miss."""
SHRINKS = 5
"""Steps ten times smaller must lower |ω| this many times, to show that it vanishes with them."""
ARTICLE, COMPOUND = "1 − β′σ", "exp(−β′σ)"
RULES = {f: f"aprl[rate=sigma,f={f},start_scale=1,epochs_per_unit={TURN}]" for f in (1, 2, 5, 10)}
EPOCHS = np.arange(TURN, TURN + WATCHED + 1)
SWEEP = StudySweep("laterals", tuple(RULES.values()), (gaussian(2),), 2 * TURN, tuple(EPOCHS.tolist()))


class _Decay:
    """Seeds × sweeps of |ω|, |δ + ω|, β′σ and the predicted factors, and each seed's last |ω|."""

    def __init__(self, runs: Runs) -> None:
        self.omega, self.leak = runs.at("lateral_norm", EPOCHS), runs.at("leak", EPOCHS)
        # A checkpoint has the σ of the sweep before it, and the β of the sweep after.
        self.step = M * runs.at("beta", EPOCHS)[:, :-1] * runs.at("sigma", EPOCHS)[:, 1:]
        self.predicted = {ARTICLE: 1 - self.step, COMPOUND: np.exp(-self.step)}
        self.floor = runs.final("lateral_norm")

    def factors(self) -> dict[str, Array]:
        """What one sweep multiplies δ + ω by, as measured and as predicted."""
        predicted = {name: values[:, READ_AT - 1] for name, values in self.predicted.items()}
        return {"measured": self.leak[:, READ_AT] / self.leak[:, READ_AT - 1], **predicted}


def _factor(values: Array) -> str:
    """To three decimal places, as 1 − β′σ may be zero but for rounding."""
    return median(np.round(values, 3) + 0.0)


def judge_vanishing(coarse: Array, fine: Array) -> Claim:
    """From the last |ω| at f = 1 and at f = 10."""
    shrinks = fine < coarse / SHRINKS
    return Claim(
        "The lateral weights ω fall to zero.",
        f"|ω| levels off at {estimate(coarse)} for f = 1, under {number(ZERO)} in {tally(coarse < ZERO)}. "
        f"For f = 10 it is {estimate(fine)}, five times lower or more in {tally(shrinks)}.",
        verdict(reliably(coarse < ZERO), reliably(shrinks), "in the limit of small steps"),
    )


def judge_rate(formula: str, coarse: dict[str, Array], fine: dict[str, Array]) -> Claim:
    """From the measured and predicted factors at f = 1 and at f = 10."""
    large, small = (
        np.abs(each[formula] - each["measured"]) < TOLERANCE * (1 - each["measured"])
        for each in (coarse, fine)
    )
    return Claim(
        f"{'' if formula == ARTICLE else 'Beyond the article: '}A sweep multiplies δ + ω by {formula}.",
        f"At f = 1 the factor is {median(coarse['measured'])} against {_factor(coarse[formula])}, a match "
        f"in {tally(large)}. At f = 10 it is {median(fine['measured'])} against {median(fine[formula])}, a "
        f"match in {tally(small)}.",
        verdict(reliably(large & small), reliably(small), "for β′σ ≪ 1"),
    )


def _course(decay: _Decay, f: int, rule: str) -> Plot:
    styles = {ARTICLE: PREDICTIONS[0], COMPOUND: PREDICTIONS[1]}
    styles["|δ + ω|"] = {"color": "#8fd3bf", "linewidth": 4}  # wide, to show under a prediction that fits
    sweeps = min(15 * f, WATCHED)
    series = {"|ω|": decay.omega, "|δ + ω|": decay.leak}
    for name, factors in decay.predicted.items():
        series[name] = np.abs(np.cumprod(np.column_stack([decay.leak[:, 0], factors]), axis=1))
    shown = {name: values[:, : sweeps + 1] for name, values in series.items()}
    figure = medians(range(sweeps + 1), shown, "sweeps of the second unit", "size", styles=styles)
    figure.axes[0].set(xticks=range(0, sweeps + 1, sweeps // 5), ylim=(1e-9, 2))  # 1 − β′σ may be zero
    return Plot(f"laterals-f{f}", figure, f"{rule}, f = {f}: ω, δ + ω, and the two predictions of δ + ω.")


def analyse(measured: Measured) -> Findings:
    runs = {f: Runs(measured[SWEEP], rule, gaussian(2)) for f, rule in RULES.items()}
    decays = {f: _Decay(each) for f, each in runs.items()}
    factors = {f: decay.factors() for f, decay in decays.items()}
    claims = [
        judge_vanishing(decays[1].floor, decays[10].floor),
        *(judge_rate(formula, factors[1], factors[10]) for formula in (ARTICLE, COMPOUND)),
    ]
    frame = pd.DataFrame(
        {
            "f": f,
            "steps": runs[f].steps,
            "β′σ": median(decay.step[:, READ_AT - 1]),
            **{name: _factor(values) for name, values in factors[f].items()},
            "last |ω|": estimate(decay.floor),
        }
        for f, decay in decays.items()
    )
    text = (
        f"Two units each learn for {TURN} sweeps at β = γ = 1/(Mσf), from weights of unit length. δ is the "
        "second unit's overlap with the first. The article's 2×2 matrix for δ and ω has a double "
        "eigenvalue, which δ + ω follows by itself. The article averages a sweep into one step, which gives "
        "1 − β′σ; letting the M steps compound gives exp(−β′σ). A prediction matches if it gives the share "
        f"lost in sweep {READ_AT} to within {TOLERANCE:.0%}."
    )
    table = Table("laterals", frame, f"The factor that multiplies δ + ω in sweep {READ_AT}, and where ω ends")
    figures = [_course(decays[f], f, runs[f].label("APRL")) for f in (1, 5)]
    return claims, Section("The lateral weights", [text], [table], figures)
