"""One run on a user's own arrays, in this process and unscored."""

import functools
import inspect
from typing import Any

from algorithms.contract import Rule
from algorithms.parameters import suggest
from harness.families.family import find
from harness.families.fitting import one_rule

_signature = functools.lru_cache(inspect.getfullargspec)


def fit(algorithm: str | Rule, X: Any, y: Any = None, **options: Any) -> Any:
    """Run one algorithm on X, and on targets y if it trains networks.

    Options for all: `epochs`, `seed`, `init` (starting weights, as `weights` gives them) and `shuffle`.
    For PCA: `components` (a number, or a share of the variance such as 0.95) and `center`.
    For networks: `hidden`, `activation`, `weight_decay`, `task`, `init_scale` and `standardize`; and
    `validation` and `test` (each a pair (X, y) or a share of the rows), `early_stopping` and `patience`.
    """
    rule = one_rule(algorithm)
    family = find(rule.family)
    if family.fit is None:
        raise ValueError(f"{rule.name} is of the family '{family.name}', which declares no fit.")
    if (y is None) == family.needs_y:
        need = "needs targets y" if family.needs_y else "takes no y"
        raise ValueError(f"{rule.name} is of the family '{family.name}', and {need}.")
    signature = _signature(family.fit)
    for name in () if signature.varkw else options.keys() - signature.kwonlyargs:
        raise ValueError(
            f"A fit of {rule.name} has no option '{name}'. {suggest(name, signature.kwonlyargs)}"
        )
    return family.fit(rule, X, y, **options) if family.needs_y else family.fit(rule, X, **options)
