"""Matching the columns of new data to those that a fit was trained on."""

from collections import Counter
from collections.abc import Sequence
from typing import Any


def by_name(X: Any, columns: Sequence[Any] | None, label: str = "X") -> Any:
    """X with just the trained `columns`, in their order. Data without names are returned as they are.

    A DataFrame is matched by its columns, and a Series that holds one sample by its index.
    """
    if not columns:
        return X
    if hasattr(X, "columns"):
        names = list(X.columns)
    elif hasattr(X, "iloc") and _is_named_sample(X, columns):
        names = list(X.index)
    else:
        return X
    if names == list(columns):
        return X
    given, trained = Counter(names), Counter(columns)
    for name in columns:
        if not given[name]:
            raise ValueError(f"{label} lacks the column {name!r}, which the fit was trained on.")
        if given[name] > 1 or trained[name] > 1:
            raise ValueError(
                f"Several columns are named {name!r}, so {label} cannot be matched by name. "
                "Give each column its own name, or give exactly the trained columns in their order."
            )
    if not hasattr(X, "iloc"):
        return X[list(columns)]
    place = {name: at for at, name in enumerate(names)}
    return X.take([place[name] for name in columns], axis=X.ndim - 1).infer_objects()


def _is_named_sample(series: Any, columns: Sequence[Any]) -> bool:
    """Whether a Series' index names columns. It may instead number them, or label one column's rows."""
    labels = list(series.index)
    is_numbered = labels == list(range(len(labels)))
    if len(columns) > 1:
        return not is_numbered or not set(columns).isdisjoint(labels)
    if series.name == columns[0] or (series.name is None and is_numbered):
        return False
    return columns[0] in labels or isinstance(series.name, str)
