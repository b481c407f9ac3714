"""What is known of one run."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from algorithms.contract import Array
from harness.columns import COSTS, SOUND
from harness.targets import checkpoint_at_target

_LONGEST = 2000


@dataclass
class Measurement:
    """A run's row of `runs`, its curve, and its components and pictures if it has any."""

    row: dict[str, Any]
    curve_columns: list[str] = field(default_factory=list)
    curves: Array = field(default_factory=lambda: np.empty(0))
    """For each of `curve_columns`, its value at every checkpoint."""
    components: Array | None = None
    pictures: dict[str, Array] = field(default_factory=dict)

    @classmethod
    def failure(cls, message: str, status: str = "failed") -> "Measurement":
        """A run that could not be measured."""
        failure = cls({"status": status, "message": ""})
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

    def set_costs_to_target(self) -> None:
        """Record whether a run that went its whole course has converged, and at what costs."""
        row, costs = self.row, [math.nan] * len(COSTS)
        if row["status"] in SOUND:
            errors = self.curve("error")
            stays_put = row.get("stopped_early", False) or len(errors) == 1
            at = checkpoint_at_target(
                self.curve("samples"), errors, row["target"], stays_put, row.get("truth_moves", False)
            )
            row["status"] = "converged" if at < len(errors) else "unconverged"
            if at < len(errors):
                costs = self.curves[: len(COSTS), at].tolist()
        row |= {f"{name}_to_target": cost for name, cost in zip(COSTS, costs, strict=True)}

    def lacks_flops(self) -> bool:
        """Whether the run was measured, but has no count of flops."""
        return math.isnan(self.row.get("flops", 0.0))

    def set_flops(self, samples: Array, flops: Array) -> None:
        """Fill in flops that a separate run had spent after those samples."""
        self.row["flops"] = float(np.interp(self.row["samples"], samples, flops, right=math.nan))
        if self.curve_columns:
            self.curve("flops")[:] = np.interp(self.curve("samples"), samples, flops, right=math.nan)
        self.set_costs_to_target()
