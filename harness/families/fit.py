"""One run on a user's own arrays, in this process and unscored."""

from typing import Any

from algorithms.contract import Rule
from algorithms.parameters import suggest
from harness.families.fitting import one_rule
from harness.families.networks.fit import fit_network
from harness.families.pca.fit import fit_pca


def fit(algorithm: str | Rule, X: Any, y: Any = None, **options: Any) -> Any:
    """Run one algorithm on X, and on targets y if it trains networks.

    Options for all: `epochs`, `seed`, `init` (starting weights, as `weights` gives them) and `shuffle`.
    For PCA: `components` (a number, or a share of the variance such as 0.95) and `center`.
    For networks: `hidden`, `task`, `init_scale` and `standardize`.
    """
    rule = one_rule(algorithm)
    if (y is None) != (rule.family == "pca"):
        need = "trains networks, and needs targets y" if y is None else "finds components, and takes no y"
        raise ValueError(f"{rule.name} {need}.")
    known = (fit_pca if y is None else fit_network).__kwdefaults__ or {}
    for name in options.keys() - known.keys():
        raise ValueError(f"A fit of {rule.name} has no option '{name}'. {suggest(name, known)}")
    return fit_pca(rule, X, **options) if y is None else fit_network(rule, X, y, **options)
