"""A turning covariance, met by frozen APRL, by APRL that grows, and by APEX."""

import numpy as np
import pandas as pd

from algorithms.contract import Array
from harness.reports import Plot, Section, Table
from harness.studies.drawing import PREDICTIONS, medians
from harness.studies.evidence import Claim, estimate, median, reliably, tally, verdict
from harness.studies.reading import Runs
from harness.studies.study import Findings, Measured, StudySweep

UNITS, ROOM, SAMPLES, PERIOD, KEPT = 5, 12, 300, 120_000, 0.95
"""`ROOM` is the units that APRL may grow to, and `KEPT` the share of the best variance that is tracking."""
FIVE, ROOMY = (f"drifting[n=16,samples={SAMPLES},period={PERIOD},components={m}]" for m in (UNITS, ROOM))
FROZEN, GROWING, APEX, BEST = "frozen APRL", "growing APRL", "APEX", "best five"
CASES = {
    FROZEN: ("aprl[epochs_per_unit=2]", FIVE),
    GROWING: ("aprl[epochs_per_unit=2,variance=0.9]", ROOMY),
    APEX: ("apex[memory=1000]", FIVE),
}
EPOCHS = np.arange(10, 101, 3)  # from when five units have been learned, to a quarter turn
SWEEP = StudySweep(
    "drift", tuple(rule for rule, _ in CASES.values()), (FIVE, ROOMY), 100, tuple(EPOCHS.tolist())
)


def judge_growth(growing: Array, frozen: Array, units: Array) -> Claim:
    """From the variance captured, as a share of the most that five directions can hold."""
    makes_up = (growing > KEPT) & (growing > frozen)
    return Claim(
        "New units make up for slow drift, while the old stay frozen.",
        f"Growing to {median(units)} units captures {estimate(growing, 0)} times the variance of the best "
        f"five directions, and five frozen units {estimate(frozen, 0)}; over {KEPT} and ahead in "
        f"{tally(makes_up)}.",
        verdict(reliably(makes_up)),
    )


def judge_tracking(apex: Array) -> Claim:
    """From the same share."""
    return Claim(
        "Beyond the article: APEX follows the drift with no new units.",
        f"Five units capture {estimate(apex, 0)} times the variance of the best five directions; over "
        f"{KEPT} in {tally(apex > KEPT)}.",
        verdict(reliably(apex > KEPT)),
    )


def analyse(measured: Measured) -> Findings:
    runs = {name: Runs(measured[SWEEP], *case) for name, case in CASES.items()}
    captured = {name: each.at("captured_variance", EPOCHS) for name, each in runs.items()}
    five = measured[SWEEP].runs.query("components == @UNITS")
    best = (five.captured_variance / (1 - five.variance_gap)).median()
    shares = {name: values.mean(axis=1) / best for name, values in captured.items()}
    used = {name: runs[name].at("units_used", EPOCHS) for name in (FROZEN, GROWING)}
    used[APEX] = np.where(np.isnan(captured[APEX]), np.nan, UNITS)
    claims = [
        judge_growth(shares[GROWING], shares[FROZEN], used[GROWING][:, -1]),
        judge_tracking(shares[APEX]),
    ]
    frame = pd.DataFrame(
        {
            "rule": name,
            "steps": runs[name].steps,
            "captured, mean": estimate(values.mean(axis=1), 0),
            "captured, at the end": estimate(values[:, -1], 0),
            "units at the end": median(used[name][:, -1]),
            "flops": median(runs[name].final("flops")),
        }
        for name, values in captured.items()
    )
    text = (
        f"Five strong directions among 16 inputs turn through 90° in {PERIOD // 4:,} samples of an endless "
        f"stream. Frozen APRL learns five units, each from {2 * SAMPLES} samples, and stops. Growing APRL "
        f"adds a unit, up to {ROOM}, whenever its frozen ones explain under 90% of the variance. APEX, the "
        "parallel form, keeps five units learning with a memory of 1,000 samples. All use the default "
        "schedule and see the same stream. Captured variance is the share of the present variance in the "
        "learned span; the claims take its mean from the time that five units have been learned. The best "
        f"five directions hold {best:.3f}."
    )
    angles, turned = 360 * EPOCHS * SAMPLES / PERIOD, "degrees turned"
    captured, used = ({runs[name].label(name): own[name] for name in own} for own in (captured, used))
    series = {**captured, BEST: np.full((1, len(EPOCHS)), best)}
    variance = medians(angles, series, turned, "captured variance", "", {BEST: PREDICTIONS[0]}, worst=0)
    figures = [
        Plot("drift-variance", variance, "The share of the variance that each rule captures."),
        Plot("drift-units", medians(angles, used, turned, "units in use", ""), "What growth costs in units."),
    ]
    return claims, Section("Drift", [text], [Table("drift", frame)], figures)
