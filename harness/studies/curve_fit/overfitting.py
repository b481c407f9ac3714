"""The worksheet's open question: when do ten hidden units overfit?"""

from typing import Any

import numpy as np
import pandas as pd

from algorithms.contract import Array
from harness.reports import Plot, Section, Table
from harness.statistics.inference import success_interval
from harness.studies.curve_fit.fits import LENGTHS, LONG, SCALES, SCG_SWEEP, SHORT, Fits, scg, sine
from harness.studies.drawing import count_map, medians
from harness.studies.evidence import Answer, Claim, median, reliably, tally, verdict
from harness.studies.study import Findings, Measured

FURTHER = 1.2
"""How many times further from the sine than three units an overfitted curve is."""
NEGLIGIBLE = 0.2
"""A difference between shares of seeds that is too small to matter."""


def overfitted(E: Array, distance: Array, three_E: Array, three_distance: Array) -> Array:
    """1 where a fit is nearer the points than three units' but further from the sine, 0 where not, or NaN."""
    found = (three_E > E) & (distance > FURTHER * three_distance)
    return np.where(np.isnan(E + three_E), np.nan, found)


def _varies(outcomes: Array) -> Answer:
    """Whether the share that overfits differs between rows. A diverged run could have gone either way."""
    seeds = outcomes.shape[1]
    low = success_interval(np.sum(outcomes == 1, axis=1), seeds)[0]
    high = success_interval(np.sum(outcomes != 0, axis=1), seeds)[1]
    return True if low.max() > high.min() else False if high.max() - low.min() < NEGLIGIBLE else None


def _counts(outcomes: Array) -> str:
    lost = np.isnan(outcomes).sum()
    counts = _listed(np.sum(outcomes == 1, axis=1))
    return f"{counts} of {outcomes.shape[1]} seeds" + (f" ({lost} runs diverged)" if lost else "")


def _listed(values: Any) -> str:
    return " / ".join(f"{value:,}" for value in values)


def judge_no_overfitting(short: Array, long: Array) -> Claim:
    return Claim(
        "Unlike PRML's, ten hidden units do not overfit.",
        f"No overfitting in {tally(short == 0)} at {SHORT} iterations, and in {tally(long == 0)} at "
        f"{LONG:,}.",
        verdict(reliably((short == 0) & (long == 0)), reliably(short == 0), "with short training"),
    )


def judge_length(by_length: Array) -> Claim:
    return Claim(
        "Left open: Overfitting depends on the length of training.",
        f"After {_listed(LENGTHS)} iterations, {_counts(by_length)} overfit.",
        verdict(_varies(by_length)),
    )


def judge_scale(short: Array, long: Array) -> Claim:
    """From outcomes by scale, after the worksheet's training and after longer."""
    return Claim(
        "Left open: Overfitting depends on the scale of the starting weights.",
        f"From scales {_listed(SCALES)}, {_counts(short)} overfit at {SHORT} iterations, and {_counts(long)} "
        f"at {LONG:,}.",
        verdict(_varies(short), _varies(long), "with longer training"),
    )


def analyse(measured: Measured) -> Findings:
    results = measured[SCG_SWEEP]
    three = Fits(results, scg(), sine(3))
    grid = [[Fits(results, scg(length), sine(10, scale)) for length in LENGTHS] for scale in SCALES]
    E, distance = (
        np.array([[getattr(fits, name) for fits in row] for row in grid]) for name in ("E", "distance")
    )
    outcomes = overfitted(E, distance, three.E, three.distance)
    short, long = outcomes[:, LENGTHS.index(SHORT)], outcomes[:, LENGTHS.index(LONG)]
    claims = [judge_no_overfitting(short[0], long[0]), judge_length(outcomes[0]), judge_scale(short, long)]

    def table(name: str, values: Array, caption: str) -> Table:
        cells = {f"{length:,}": map(median, values[:, place]) for place, length in enumerate(LENGTHS)}
        return Table(name, pd.DataFrame({"scale": SCALES, **cells}), f"{caption}, by iterations")

    text = (
        "A fit of ten units overfits if it has a lower E than the same seed's fit of three units, and is "
        f"more than {FURTHER} times as far from the sine. Overfitting depends on a setting if the 95% "
        "intervals of the share that overfits are disjoint for two of its values, and does not if they all "
        f"lie within {NEGLIGIBLE:.0%} of one another. The scale is the starting weights' standard deviation."
    )
    tables = [
        table("overfitting-error", E, "E"),
        table("overfitting-distance", distance, "Distance from the sine"),
    ]
    counts = count_map(outcomes == 1, LENGTHS, SCALES, "iterations", "starting scale")[0]
    by_scale = {f"scale {scale}": row.T for scale, row in zip(SCALES[::2], distance[::2], strict=True)}
    distances = medians(LENGTHS, by_scale, "iterations", "distance from the sine", "x")
    figures = [
        Plot("overfitting-map", counts, f"Seeds that overfit, of {len(three.E)}."),
        Plot("overfitting-distance", distances, "How far ten units are from the sine as training goes on."),
    ]
    return claims, Section("Overfitting at ten units", [text], tables, figures)
