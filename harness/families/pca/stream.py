"""A stream of samples that comes with its own truth."""

from collections.abc import Iterable
from typing import Any, ClassVar

import numpy as np

from algorithms.parameters import Parameter, checked
from harness.families.pca.pieces import Stream
from harness.families.pca.problem import ComponentsProblem
from harness.families.pca.stream_task import StreamTask
from harness.measuring.task import Task


class PCAStream(ComponentsProblem):
    """Follow the leading principal components of a stream, whose covariance may change."""

    epochs = 1
    steady: ClassVar[bool] = False
    """True where all the pieces have one covariance."""
    epoch_samples: ClassVar[int | None] = None
    """The samples that count as an epoch; by default the whole stream."""

    def pieces(self, rng: np.random.Generator) -> Iterable[Any]:
        """Yield (samples, covariance) or (samples, covariance, mean), in order."""
        raise ValueError(f"{self.name} must define pieces(self, rng), which yields (samples, covariance).")

    @property
    def truth_moves(self) -> bool:
        return not self.steady

    @property
    def ranked_by(self) -> str:  # type: ignore[override]
        return "" if self.steady else "tracking_error"

    @property
    def extra_errors(self) -> tuple[str, ...]:  # type: ignore[override]
        return ("reference_error", "projection_error") if self.steady else ("tracking_error",)

    def memory(self) -> float:
        return 8 * 16 * self.components * (self.shape() or (0, 0))[1]

    def build(self, rng: np.random.Generator) -> Task:
        rows = self.epoch_samples or (self.shape() or (self.epoch_samples,))[0]
        rows = checked("epoch_samples", rows, int | None, Parameter(None, least=1))
        return StreamTask(Stream(self.pieces, rng, self.steady), self.components, rows, self.image)
