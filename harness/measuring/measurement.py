"""What is known of one run."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from algorithms.contract import Array

_LONGEST = 2000
"""Characters of a message: a page of text."""


@dataclass
class Measurement:
    """A run's row of `runs`, its curve, and its components and pictures if it has any."""

    row: dict[str, Any]
    curve_columns: list[str] = field(default_factory=list)
    curves: Array = field(default_factory=lambda: np.empty(0))
    """For each of `curve_columns`, its value at every checkpoint."""
    components: Array | None = None
    pictures: dict[str, Array] = field(default_factory=dict)
    is_blamed: bool = False
    """It failed through the rule's fault, which stays on record whatever a retry gives."""

    @classmethod
    def failure(cls, message: str, status: str = "failed", is_blamed: bool = False) -> "Measurement":
        """A run that could not be measured."""
        failure = cls({"status": status, "message": ""}, is_blamed=is_blamed)
        failure.add_message(message)
        return failure

    def add_message(self, text: str) -> None:
        """Add to the run's message. What cannot be stored or shown is escaped, and a flood is cut short."""
        text = text if len(text) <= _LONGEST else f"{text[: _LONGEST // 2]} … {text[-_LONGEST // 2 :]}"
        plain = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
        self.row["message"] = f"{self.row['message']} {plain}".strip()

    def curve(self, column: str) -> Array:
        """One column's value at every checkpoint."""
        return self.curves[self.curve_columns.index(column)]

    def lacks_flops(self) -> bool:
        """Whether the run was measured, but has no count of flops."""
        return math.isnan(self.row.get("flops", 0.0))

    def set_flops(self, samples: Array, flops: Array) -> None:
        """Fill in flops that a separate run had spent after those samples."""
        self.row["flops"] = float(np.interp(self.row["samples"], samples, flops, right=math.nan))
        if self.curve_columns:
            self.curve("flops")[:] = np.interp(self.curve("samples"), samples, flops, right=math.nan)
