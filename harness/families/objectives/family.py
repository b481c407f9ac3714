"""The family of objectives. Its rules are batch optimisers and per-weight rules, checked on networks."""

from harness.families.family import Family

FAMILY = Family(
    name="objective",
    title="Objectives",
    error="loss",
    other_errors=("gradient_norm",),
    target_factors=(4.0, 2.0, 1.0, 0.5),
    method="The error on an objective is its value less its minimum, or where that is not known, less the "
    "best value that any run found.",
)
