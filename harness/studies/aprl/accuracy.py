"""The article's three tables: the errors of five units, and speed against accuracy as f varies."""

import numpy as np
import pandas as pd

from algorithms.contract import Array
from harness.reports import Plot, Section, Table
from harness.reports.text import number
from harness.studies.aprl.samples import gaussian
from harness.studies.drawing import medians
from harness.studies.evidence import Claim, estimate, median, reliably, tally, verdict
from harness.studies.reading import Runs
from harness.studies.study import Findings, Measured, StudySweep

UNITS, CAP, THRESHOLD, CLOSE = 5, 2000, 1e-5, 0.01
"""The units; the sweeps, and the change in a sweep, at which one stops; and the error that is convergence."""
AS_ACCURATE = 2
"""An error within this factor of another is as good, beside the hundredfold range that f spans."""
GENTLE, STEEP = gaussian(UNITS), gaussian(UNITS, ratio=0.1)


def _aprl(rate: str, start_scale: float = 0.1) -> str:
    return f"aprl[{rate},start_scale={start_scale},threshold={THRESHOLD},epochs_per_unit={CAP}]"


BY_F = {
    **{f"f = {f}": _aprl(f"rate=eigenvalue,f={f}") for f in (1, 5, 10)},
    "f = 1, then 10": _aprl("rate=eigenvalue,f=(1,10)"),
}
BY_SIGMA = {"1/(Mσ)": _aprl("rate=sigma"), "1/(Mσ), from unit length": _aprl("rate=sigma", 1)}
# The checkpoints end a diverged run early.
SWEEP = StudySweep("", (*BY_F.values(), *BY_SIGMA.values()), (GENTLE, STEEP), 2 * UNITS * CAP, checkpoints=16)


def judge_convergence(claim: str, error: str, gentle: Array, steep: Array) -> Claim:
    """From the worst unit's error on each spectrum."""
    return Claim(
        claim,
        f"At f = 1 the worst unit's {error} is {estimate(gentle)}, and under {CLOSE} in "
        f"{tally(gentle < CLOSE)}. On the steep spectrum it is {median(steep)}.",
        verdict(
            reliably((gentle < CLOSE) & (steep < CLOSE)), reliably(gentle < CLOSE), "on the gentle spectrum"
        ),
    )


def judge_sigma_rate(small: Array, unit_length: Array) -> Claim:
    """From the worst unit's squared distance after each start."""
    return Claim(
        "β = γ = 1/(Mσ) converges from small random weights.",
        f"The worst unit's ‖p − e‖² is {median(small)}. From weights of unit length it is "
        f"{estimate(unit_length)}, and under {CLOSE} in {tally(unit_length < CLOSE)}.",
        verdict(reliably(small < CLOSE), reliably(unit_length < CLOSE), "from weights of unit length"),
    )


def judge_trade_off(sweeps: Array, errors: Array) -> Claim:
    """From a row for each of f = 1, 5 and 10."""
    ordered = np.all((np.diff(sweeps, axis=0) > 0) & (np.diff(errors, axis=0) < 0), axis=0)
    return Claim(
        "A larger f is slower and more accurate (table 3).",
        f"f = 1, 5 and 10 take {' / '.join(map(median, sweeps))} sweeps, and end at ‖p − e‖² of "
        f"{' / '.join(map(median, errors))}; both in order in {tally(ordered)}.",
        verdict(reliably(ordered)),
    )


def judge_compromise(sweeps: Array, errors: Array) -> Claim:
    """From the ratios of coarse-then-fine to f = 10 alone."""
    gains = (sweeps < 1) & (errors < AS_ACCURATE)
    return Claim(
        "f = 1 and then a larger f gives both speed and accuracy.",
        f"Against f = 10 alone, {estimate(sweeps)} times the sweeps and {estimate(errors)} times the error; "
        f"faster, at under twice the error, in {tally(gains)}.",
        verdict(reliably(gains)),
    )


def _by_unit(name: str, caption: str, errors: dict[str, Array]) -> Table:
    cells = {label: map(estimate, values.T) for label, values in errors.items()}
    return Table(name, pd.DataFrame({"unit": range(1, UNITS + 1), **cells}), caption)


def analyse(measured: Measured) -> Findings:
    gentle, steep = (
        {label: Runs(measured[SWEEP], rule, problem) for label, rule in (BY_F | BY_SIGMA).items()}
        for problem in (GENTLE, STEEP)
    )

    def worst(column: str, *runs: Runs) -> list[Array]:
        return [each.components(column).max(axis=1) for each in runs]

    sweeps, errors = (np.array([gentle[f].final(name) for f in BY_F]) for name in ("sweeps", "weight_error"))
    first = gentle["f = 1"], steep["f = 1"]
    claims = [
        judge_convergence(
            "Each unit's output variance reaches its eigenvalue (table 1).",
            "relative error",
            *worst("eigenvalue_error", *first),
        ),
        judge_convergence(
            "Each unit's weights reach its eigenvector (table 2).", "‖p − e‖²", *worst("weight_error", *first)
        ),
        judge_sigma_rate(*worst("weight_error", *(gentle[label] for label in BY_SIGMA))),
        judge_trade_off(sweeps[:3], errors[:3]),
        judge_compromise(sweeps[3] / sweeps[2], errors[3] / errors[2]),
    ]
    values, weights = (
        {f: gentle[f].components(column) for f in BY_F}
        for column in ("absolute_eigenvalue_error", "weight_error")
    )
    third = pd.DataFrame(
        {
            "rate": label,
            "steps": runs.steps,
            "sweeps": estimate(runs.final("sweeps")),
            "mean ‖p − e‖²": estimate(runs.final("weight_error")),
            "diverged": runs.diverged.sum(),
            "diverged, steep spectrum": steep[label].diverged.sum(),
        }
        for label, runs in gentle.items()
    )
    text = [
        "Five units learn in turn at β = γ = 1/(Mλₖ₋₁f), or where stated at 1/(Mσ). Each starts from a "
        f"random p of length 0.1, and stops when a sweep moves p and ω by less than {number(THRESHOLD)}, or "
        f"after {CAP:,} sweeps at one f. The output variance is that of p scaled to unit length.",
        "The usual spectrum is the gentle one. In the steep one each variance is 0.1 times the last, so a "
        "late unit's rate is very large beside the strongest variance.",
    ]
    aprl = first[0].label("APRL")
    tables = [
        _by_unit("table-1-eigenvalues", f"Table 1. {aprl}: absolute error of the output variance", values),
        _by_unit("table-2-weights", f"Table 2. {aprl}: ‖p − e‖², from the eigenvector e", weights),
        Table("table-3-rates", third, "Table 3. Sweeps for all five units, and the final error"),
    ]
    series = {gentle[f].label(f): errors for f, errors in weights.items()}
    figure = medians(range(1, UNITS + 1), series, "unit", "‖p − e‖²")
    return claims, Section(
        "The three tables", text, tables, [Plot("weight-error", figure, "Table 2, drawn.")]
    )
