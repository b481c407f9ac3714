"""One run on a user's own arrays, in this process and unscored."""

from typing import Any

from algorithms.contract import Rule
from harness.families.family import find
from harness.families.fitting import check_options, one_rule


def fit(algorithm: str | Rule, X: Any, y: Any = None, **options: Any) -> Any:
    """Run one algorithm on X, and on targets y if it trains networks.

    Options for all: `epochs`, `seed`, `init` (starting weights, as `weights` gives them), `shuffle`,
    `standardize` and `missing` ("drop" or "mean").
    For PCA: `components` (a number, or a share of the variance such as 0.95) and `center`.
    For networks: `hidden`, `activation`, `weight_decay`, `precision`, `task` and `init_scale`; and
    `validation` and `test` (each a pair (X, y) or a share of the rows), `early_stopping` and `patience`.
    """
    rule = one_rule(algorithm)
    family = find(rule.family)
    if family.fit is None:
        raise ValueError(f"{rule.name} is of the family '{family.name}', which declares no fit.")
    if (y is None) == family.needs_y:
        need = "needs targets y" if family.needs_y else "takes no y"
        raise ValueError(f"{rule.name} is of the family '{family.name}', and {need}.")
    check_options(rule, family.fit, options)
    return family.fit(rule, X, y, **options) if family.needs_y else family.fit(rule, X, **options)
