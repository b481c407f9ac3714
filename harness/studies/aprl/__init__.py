"""He Hongzhou's article on adaptive principal component recursive learning."""

from harness.studies.aprl import accuracy, cost, drift, laterals, stability, subspace
from harness.studies.study import Study

_PARTS = (accuracy, laterals, cost, subspace, drift, stability)

STUDY = Study(
    "APRL: adaptive principal component recursive learning",
    [
        "The source is He Hongzhou's article, in Chinese, on APRL, the network that Kung and Diamantaras "
        "call APEX. Its simulation set-up and the values in its tables are lost from the text at hand. So "
        "these experiments test its claims on a set-up of their own, and do not match its printed numbers.",
        "Unless a section says otherwise, each seed draws M = 200 Gaussian samples of n = 16 inputs, with "
        "variances 0.6, 0.6², 0.6³ and so on along random axes, and every sweep presents them in the same "
        "order. The truth is the eigendecomposition of those samples' covariance. With the article's rates "
        "or a constant one, APRL runs as published, with no safeguards.",
        "A unit has weights p from the inputs and ω from the frozen units, with rates β and γ. β′ = Mβ and "
        "γ′ = Mγ are the rates per sweep, and σ is the mean square of the unit's output.",
    ],
    [part.SWEEP for part in _PARTS],
    [part.analyse for part in _PARTS],
)
