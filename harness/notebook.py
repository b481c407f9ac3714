"""How results show themselves in a notebook. The package sets the view, so tables need not know reports."""

from collections.abc import Callable
from typing import Any

view: Callable[[Any], str]
