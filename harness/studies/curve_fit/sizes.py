"""The fitted curves for 1, 3 and 10 hidden units, as in PRML's figure 5.9."""

import pandas as pd

from algorithms.contract import Array
from harness.reports import Plot, Section, Table
from harness.reports.text import counted, number
from harness.studies.curve_fit.fits import LONG, SCG_SWEEP, SHORT, Fits, scg, sine
from harness.studies.evidence import Claim, estimate, reliably, tally, verdict
from harness.studies.study import Findings, Measured

CASES = ((1, SHORT), (3, SHORT), (10, SHORT), (10, LONG))


def judge_sizes(one: Array, three: Array, noise: float) -> Claim:
    """From the distances of the curves of one and of three units."""
    as_drawn = (one > noise) & (three < noise)
    return Claim(
        "As in PRML figure 5.9, one hidden unit underfits and three fit.",
        f"Distances {estimate(one)} and {estimate(three)}; either side of {number(noise)} in "
        f"{tally(as_drawn)}.",
        verdict(reliably(as_drawn)),
    )


def analyse(measured: Measured) -> Findings:
    results, rows, figures, distances = measured[SCG_SWEEP], [], [], {}
    for hidden, length in CASES:
        fits, usual = (Fits(results, scg(length, kind), sine(hidden)) for kind in ("worksheet", "default"))
        distances[hidden] = fits.distance
        rows.append((hidden, length, estimate(fits.E), estimate(fits.distance), estimate(usual.E)))
        label = f"{counted(hidden, 'hidden unit')}, {length:,} iterations"
        figures.append(Plot(f"fit-{hidden}-units-{length}", fits.figure(label), f"{label}."))
    frame = pd.DataFrame(rows, columns=["hidden units", "iterations", "E", "distance", "E, default SCG"])
    text = "Each seed's curve under the worksheet's SCG. The last column is this project's default variant."
    section = Section("One, three and ten hidden units", [text], [Table("hidden-units", frame)], figures)
    return [judge_sizes(distances[1], distances[3], fits.noise)], section
