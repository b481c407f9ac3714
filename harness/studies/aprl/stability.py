"""The article's open question: for which β and γ does a unit converge?"""

from typing import Any

import numpy as np
import pandas as pd

from algorithms.contract import Array
from harness.reports import Plot, Section, Table, add_legend
from harness.studies.aprl.samples import M, gaussian
from harness.studies.drawing import PREDICTIONS, count_map
from harness.studies.evidence import Claim, reliably, tally, verdict
from harness.studies.reading import Runs
from harness.studies.study import Findings, Measured, StudySweep

BETAS, GAMMAS = (0.3, 1, 3, 10, 30, 100), (0.1, 0.3, 1, 3, 10, 30, 100)
"""β′ and γ′, the rates per sweep."""
TURN, CLOSE, DECISIVE, AGREEMENT = 200, 0.1, 100, 0.9
"""A unit's sweeps; the error that is convergence; the factor of growth or decay that is a clear prediction;
and the share of the map on which a prediction must be right."""
AVERAGED, COMPOUND = "I + A", "exp(A)"
SMALL = {AVERAGED: 1, COMPOUND: 10}
"""The largest β′ and γ′ of the narrower case in which each prediction is tried."""


def _aprl(beta: float, gamma: float) -> str:
    return f"aprl[rate={beta / M:g},lateral_rate={gamma / M:g},start_scale=0.1,epochs_per_unit={TURN}]"


SWEEP = StudySweep(
    "stability", tuple(_aprl(b, g) for g in GAMMAS for b in BETAS), (gaussian(2),), 2 * TURN, (TURN,)
)


def growth(beta: Any, gamma: Any, first: Any, sigma: Any) -> dict[str, Array]:
    """The log of each matrix's spectral radius, for a frozen unit of variance `first`."""
    trace = beta * (first - sigma) - gamma * (first + sigma)
    root = np.sqrt(trace**2 / 4 - beta * gamma * sigma**2 + 0j)
    eigenvalues = np.array([trace / 2 + root, trace / 2 - root])
    with np.errstate(divide="ignore"):
        return {AVERAGED: np.log(np.abs(1 + eigenvalues).max(axis=0)), COMPOUND: eigenvalues.real.max(axis=0)}


def judge_prediction(matrix: str, rate: Array, converged: Any) -> Claim:
    """From `growth` and the outcomes, both as γ × β × seeds."""
    decided = np.abs(TURN * rate) > np.log(DECISIVE)
    right = decided & ((rate < 0) == converged)
    small = np.maximum.outer(GAMMAS, BETAS)[..., None] <= SMALL[matrix]
    counts = [((right & part).sum(axis=(0, 1)), (decided & part).sum(axis=(0, 1))) for part in (True, small)]
    whole, corner = ((hits >= AGREEMENT * cases) & (cases > 0) for hits, cases in counts)
    scores = [f"{hits.sum():,} of {cases.sum():,} runs" for hits, cases in counts]
    condition = f"for β′, γ′ ≤ {SMALL[matrix]}"
    return Claim(
        f"{'Left open' if matrix == AVERAGED else 'Beyond the article'}: The 2×2 matrix {matrix} tells "
        "which β and γ converge.",
        f"Right in {scores[0]}, and on {AGREEMENT:.0%} of the map in {tally(whole)}; {condition}, in "
        f"{scores[1]} and {tally(corner)}.",
        verdict(reliably(whole), reliably(corner), condition),
    )


def _map(converged: Any, first: float, sigma: float) -> Plot:
    figure, axes = count_map(converged, BETAS, GAMMAS, "β′", "γ′")
    x, y = np.linspace(*axes.get_xlim(), 150), np.linspace(*axes.get_ylim(), 150)
    styles = dict(zip((AVERAGED, COMPOUND), PREDICTIONS, strict=True))
    for matrix, rate in growth(10**x, 10 ** y[:, None], first, sigma).items():
        line: Any = {f"{key}s": [value] for key, value in styles[matrix].items()}  # contour takes plurals
        axes.contour(x, y, rate, [0], **line)
    add_legend(figure, styles)
    caption = (
        f"Seeds that converge, of {converged.shape[2]}. At the median eigenvalues, I + A is stable inside "
        "its line, at the lower left, and exp(A) above its line."
    )
    return Plot("stability-map", figure, caption)


def analyse(measured: Measured) -> Findings:
    results = measured[SWEEP]
    grid = [[Runs(results, _aprl(beta, gamma), gaussian(2)) for beta in BETAS] for gamma in GAMMAS]
    converged = np.array([[runs.components("weight_error")[:, 1] < CLOSE for runs in row] for row in grid])
    diverged = np.array([[runs.diverged.sum() for runs in row] for row in grid])
    first, sigma = results.components.groupby(["seed", "component"]).eigenvalue.first().unstack().to_numpy().T
    rates = growth(np.array(BETAS)[:, None], np.array(GAMMAS)[:, None, None], first, sigma)
    cells = np.vectorize(lambda count, lost: f"{count} ({lost})" if lost else str(count), otypes=[str])
    frame = pd.DataFrame(cells(converged.sum(axis=2), diverged), columns=[f"β′ = {beta}" for beta in BETAS])
    frame.insert(0, "γ′", GAMMAS)
    text = [
        f"Two units each learn for {TURN} sweeps at constant β and γ. A run converges if the second ends "
        f"with ‖p − e‖² under {CLOSE}. Near the solution σ = λ₂, and the article has a sweep multiply (δ, "
        "ω) by I + A, where A has the rows (β′(λ₁ − σ), β′λ₁) and (−γ′λ₁, −γ′(λ₁ + σ)). If the steps "
        "compound, it is exp(A), which is stable when γ/β > (λ₁ − σ)/(λ₁ + σ). Neither allows for the "
        "jitter of single large steps.",
        "Each prediction uses the seed's own eigenvalues. It is scored on the runs where it has δ and ω "
        f"shrink or grow at least {DECISIVE} times in those sweeps. A diverged run has not converged.",
    ]
    caption = f"{grid[0][0].label('APRL')}: seeds that converge, and in brackets those that diverge"
    table = Table("stability", frame[::-1], caption)
    section = Section(
        "Convergence over β and γ", text, [table], [_map(converged, np.median(first), np.median(sigma))]
    )
    return [judge_prediction(matrix, rate, converged) for matrix, rate in rates.items()], section
