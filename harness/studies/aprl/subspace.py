"""Földiák's rows span the principal subspace without being its eigenvectors."""

import numpy as np
import pandas as pd

from algorithms.contract import Array
from harness.reports import Plot, Section, Table
from harness.studies.aprl.samples import gaussian
from harness.studies.drawing import medians
from harness.studies.evidence import Claim, estimate, reliably, tally, verdict
from harness.studies.reading import Runs
from harness.studies.study import Findings, Measured, StudySweep

UNITS, SWEEPS, SPANS, ALIGNED = 5, 300, 1e-3, 0.9
"""Rows span the subspace with an error under `SPANS`, and are eigenvectors with a cos² over `ALIGNED`."""
RULES = {
    "APRL": "aprl",
    "Sanger": "sanger[rate=0.02,decay=10000]",
    # Not the adaptive schedule, whose safeguards rotate the rows towards the eigenvectors.
    "Földiák": "foldiak[rate=0.02,lateral_rate=0.04,decay=10000]",
}
SWEEP = StudySweep("subspace", tuple(RULES.values()), (gaussian(UNITS),), SWEEPS)


def judge_mixing(subspace_error: Array, least_alignment: Array) -> Claim:
    mixed = (subspace_error < SPANS) & (least_alignment < ALIGNED)
    return Claim(
        "Földiák's rows span the principal subspace, but are not the eigenvectors.",
        f"Subspace error {estimate(subspace_error)}, and the least aligned row has cos² "
        f"{estimate(least_alignment)}; under {SPANS} and {ALIGNED} in {tally(mixed)}.",
        verdict(reliably(mixed)),
    )


def analyse(measured: Measured) -> Findings:
    runs = {name: Runs(measured[SWEEP], rule, gaussian(UNITS)) for name, rule in RULES.items()}
    errors = {name: each.final("subspace_error") for name, each in runs.items()}
    alignments = {name: np.sort(each.components("alignment")) for name, each in runs.items()}
    frame = pd.DataFrame(
        {
            "rule": name,
            "steps": runs[name].steps,
            "subspace error": estimate(errors[name]),
            "least alignment": estimate(alignments[name][:, 0], 0),
            "greatest alignment": estimate(alignments[name][:, -1], 0),
        }
        for name in RULES
    )
    text = (
        f"Each rule learns five components for {SWEEPS} sweeps. Sanger's and Földiák's run as written, with "
        "β = 0.02/(1 + t/10,000). Földiák's has α = 2β, since with α = β most runs lose a component. A row's "
        "alignment is its largest cos² with any of the five eigenvectors, taken as learned, so order and "
        "sign do not matter."
    )
    series = {runs[name].label(name): values for name, values in alignments.items()}
    figure = medians(range(1, UNITS + 1), series, "rows, least aligned first", "alignment", "", worst=0)
    plot = Plot("alignment", figure, "A row that is an eigenvector has alignment 1.")
    section = Section("Földiák's rows", [text], [Table("alignment", frame)], [plot])
    return [judge_mixing(errors["Földiák"], alignments["Földiák"][:, 0])], section
