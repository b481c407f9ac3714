"""Keeping what is the same in every run of a rule, such as its traced and tried formula."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from algorithms.contract import Rule
from algorithms.kernels.jit import tracing
from algorithms.sources import is_own

Prepared = TypeVar("Prepared")


class PreparedCache:
    """It holds so many rules and cases, so that a long search does not fill the memory."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._entries: dict[tuple[Any, ...], tuple[Any, Any]] = {}

    def get(
        self,
        rule: Rule,
        case: Hashable,
        make: Callable[[], Prepared],
        serves: Callable[[Prepared, Any], bool] | None = None,
    ) -> Prepared:
        """What the rule needs for that case, such as a size. It is made off the clock.

        A user's formula may read values that have since changed, so what another instance made is used only
        if it `serves` this one.
        """
        key = type(rule), rule.spec, case
        maker, found = self._entries.get(key, (None, None))
        if found is None or not (maker is rule or is_own(type(rule).__module__)):
            with tracing():
                found = found if found and serves and serves(found, rule) else make()
            if len(self._entries) >= self._size:
                self._entries.clear()
            self._entries[key] = rule, found
        return found
